// `plumbline chat` in a pipeline.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { isServer } from "../../../cli/chat/partner.ts";
import { readTools } from "../../../cli/chat/tools.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { SLOW } from "../../support/server.ts";
import { DONE, delta, event, finish, run, saying, start, startMock, usage } from "../client/mock.ts";

const file = scratchFiles();

test("the answer alone goes to stdout, and a thought in either field to stderr", SLOW, async () => {
  const thoughts = [
    { reasoning: "\nHm.\n" },
    { reasoning_content: "So" },
    { reasoning: ".\n", reasoning_content: ".\n" },
  ];
  using mock = await startMock(() => thoughts.map(delta).join("") + saying("Yes\x1b]0;x\x07"));
  const words = ["chat", "--url", `${mock.url}/v1/`, "-q", "Sum up:", "--system-prompt", "Be brief.", "--model", "m"];
  const outcome = await run(words, { input: "\ufeffa\r\nb\r\n", env: { VLLM_API_KEY: "k", OPENAI_API_KEY: "o" } });
  assert.deepEqual(outcome, { status: 0, stdout: "Yes\\u{1b}]0;x\\u{7}\n", stderr: "│ Hm.\n│ So.\n" });
  const [{ body, headers }] = mock.requests;
  assert.deepEqual([body.model, headers.authorization], ["m", "Bearer k"]);
  assert.deepEqual(body.messages, [
    { role: "system", content: "Be brief." },
    { role: "user", content: "Sum up:\n\na\nb" },
  ]);
});

test("the exit status says how the reply ended", SLOW, async () => {
  const half = delta({ content: "Half" });
  const call = delta({ tool_calls: [{ index: 0, id: "a", function: { name: "f", arguments: '{\n  "x": 1}' } }] });
  const cases = [
    [half + finish("length") + usage(3, 4) + DONE, 2, /token limit.\nFirst token in \d+ ms.* 3 tokens in and 4 out/],
    [half + call + finish("tool_calls") + DONE, 3, /^→ f\(\{ "x": 1\}\)\n/],
    [half + event({ error: { message: "Crash\x1b" } }), 1, /^Error: .*Crash\\u\{1b\}/],
    [half, 1, /ended before the reply did/],
  ];
  using mock = await startMock((_body, _response, number) => cases[number - 1][0]);
  for (const [, due, note] of cases) {
    const { status, stdout, stderr } = await run(["chat", mock.url, "--stats"], {
      input: Buffer.from("\ufeffHé", "utf16le"),
    });
    assert.deepEqual([status, stdout, mock.requests.at(-1).body.messages[0].content], [due, "Half\n", "Hé"]);
    assert.match(stderr, note);
  }
});

test("a closed pipe and Ctrl-C end it quietly, and end the request", SLOW, async () => {
  for (const [stop, due] of [
    [(child) => child.stdout.destroy(), 141],
    [(child) => process.kill(child.pid, "SIGINT"), 130],
  ]) {
    const left = Promise.withResolvers();
    using mock = await startMock((_, response) => {
      const timer = setInterval(() => response.write(delta({ content: "more\n" })), 5);
      response.on("close", () => left.resolve(clearInterval(timer)));
    });
    const { child, done } = start(["chat", mock.url, "-q", "Go"]);
    await once(child.stdout, "data");
    stop(child);
    const [{ status, stderr }] = await Promise.all([done, left.promise]);
    assert.deepEqual([status, stderr], [due, ""]);
  }
});

test("a long answer reaches a slow reader whole", SLOW, async () => {
  using mock = await startMock(() => saying("x".repeat(2 ** 21)));
  const { child, done } = start(["chat", mock.url, "-q", "Go"]);
  child.stdout.on("data", () => setTimeout(() => child.stdout.resume(), 10, child.stdout.pause()));
  assert.equal((await done).stdout.length, 2 ** 21 + 1);
});

test("a mistake is named before any request or download", SLOW, async () => {
  using mock = await startMock(() => saying("Hi"));
  for (const [words, input, reason] of [
    [[mock.url], " \n", /input is empty/],
    [[mock.url], Buffer.from([0x48, 0xe9, 0x21]), /not UTF-8/],
    [[mock.url], "x".repeat(17 << 20), /longer than 16 MiB/],
    [[mock.url, "Hello"], "", /A message goes in -q/],
    [[mock.url, "--max-model-len", "99"], "Hi", /--max-model-len is for a model that chat loads/],
    [["./absent.gguf", "-q", "q4_k_m"], "", /--quantization q4_k_m/],
  ]) {
    const { status, stdout, stderr } = await run(["chat", ...words], { input });
    assert.match(stderr, reason);
    assert.deepEqual([status, stdout, mock.requests], [1, "", []]);
  }
});

test("an address is told from a model", () => {
  const servers = [
    "http://gpu",
    "https://a.example/v1",
    " localhost ",
    "gpu:8000",
    "gpu:8000/v1",
    "10.0.0.2",
    "[::1]:80",
  ];
  const models = ["gpt2", "Qwen/Qwen3-0.6B", "a/b-GGUF:Q4_K_M", "./m.gguf", "hf.co/a/b", "https://huggingface.co/a/b"];
  assert.deepEqual([...servers, ...models].filter(isServer), servers);
});

test("tools are read in each usual form", () => {
  const bare = { name: "f", parameters: { type: "object" } };
  const wrapped = { type: "function", function: bare };
  for (const form of [
    bare,
    [wrapped],
    { tools: [wrapped] },
    { type: "function", ...bare },
    { name: "f", input_schema: bare.parameters },
  ]) {
    const json = JSON.stringify(form, null, 1);
    for (const value of [json, file("tools.json", `\ufeff${json.replaceAll("\n", "\r\n")}`)]) {
      assert.deepEqual(readTools(value), [wrapped]);
    }
  }
  assert.throws(() => readTools("[{}]"), /no name for tool 1/);
  assert.throws(() => readTools("[{]"), /is not JSON/);
});

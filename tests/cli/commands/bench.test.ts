// `plumbline bench` as a command, against mock servers and our own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { SLOW, startScripted } from "../../support/server.ts";
import { DONE, delta, finish, run, start, startMock, usage } from "../client/mock.ts";

const whole = ({ max_tokens }) => delta({ content: "a" }) + finish("length") + usage(9, max_tokens) + DONE;

test("vLLM's command line works, and only --repeat-prompts repeats a run's prompts", SLOW, async () => {
  using mock = await startMock(whole);
  const line = `bench serve --base-url ${mock.url} --backend openai-chat --endpoint /v1/chat/completions --dataset-name random
    --random-input-len 6 --random-prefix-len 5 --random-output-len 3 --num-prompts 2 --max-concurrency 1 --api-key k --json`;
  const promptsOf = async (...flags) => {
    const { status, stdout } = await run([...line.split(/\s+/), ...flags]);
    assert.deepEqual([status, JSON.parse(stdout).total_output_tokens], [0, 6]);
    const sent = mock.requests.splice(0);
    for (const { path, headers, body } of sent) {
      assert.deepEqual(
        [path, headers.authorization, body.model, body.ignore_eos],
        ["/v1/chat/completions", "Bearer k", "mock", true],
      );
    }
    return sent.map(({ body }) => body.messages[0].content.split(" "));
  };
  const [warmUp, first, second] = await promptsOf();
  assert.deepEqual([first.length, first.slice(0, 5)], [11, second.slice(0, 5)]);
  assert.notEqual(warmUp[0], first[0]);
  assert.notDeepEqual((await promptsOf())[1].slice(0, 4), first.slice(0, 4));
  assert.deepEqual(await promptsOf("--repeat-prompts"), await promptsOf("--repeat-prompts"));
});

test("--host and --port name the server, but not beside a URL", SLOW, async () => {
  using mock = await startMock(whole);
  const flags = ["--host", "127.0.0.1", "--port", new URL(mock.url).port, "--num-prompts", "1"];
  assert.equal((await run(["bench", "serve", ...flags])).status, 0);
  assert.match((await run(["bench", mock.url, ...flags])).stderr, /Give one server's URL/);
});

test("more than 256 requests are really open at once", SLOW, async () => {
  const held = [];
  using mock = await startMock((body, response) => {
    if (held.push(response) === 300) for (const each of held) each.end(whole(body));
  });
  const flags = ["--request-rate", "inf", "--num-prompts", "300", "--num-warmups", "0", "--timeout", "60", "--json"];
  assert.equal(JSON.parse((await run(["bench", mock.url, ...flags])).stdout).completed, 300);
});

test("requests that hang or break off are failures, with status 2", SLOW, async () => {
  using mock = await startMock((body, response, number) => {
    if (number < 3) return whole(body);
    response.write(delta({ content: "a" }), () => number === 4 && response.destroy());
  });
  const { status, stdout } = await run(["bench", mock.url, "--num-prompts", "3", "--timeout", "2"]);
  assert.match(stdout, /1 failed: the time ran out/);
  assert.match(stdout, /1 failed: the server closed the connection/);
  assert.equal(status, 2);
});

test("Ctrl-C gives the results so far", SLOW, async () => {
  using mock = await startMock((body, _, number) =>
    number < 4 ? whole(body) : void process.kill(child.pid, "SIGINT"),
  );
  const { child, done } = start(["bench", mock.url, "--max-concurrency", "1"]);
  const { status, stdout } = await done;
  assert.match(stdout, /Completed requests +2\nFailed requests +0\n.*30 requests unfinished/s);
  assert.equal(status, 130);
});

test("what cannot be measured is status 1, with the cause and a remedy", SLOW, async () => {
  using mock = await startMock(({ model }, response) => void response.writeHead(Number(model)).end("No\x1b[2J"));
  const gone = await startMock();
  gone[Symbol.dispose]();
  for (const [words, reason] of [
    [[], /Give one server's URL/],
    [[gone.url], /No answer from .*ECONNREFUSED/],
    [[mock.url, "--model", "401"], /HTTP 401: No\\u\{1b\}.*--api-key/],
    [[mock.url, "--model", "404"], /--backend openai-chat/],
    [[mock.url, "--extra-body", '{"n": 2}'], /may not set n/],
  ]) {
    const { status, stdout, stderr } = await run(["bench", ...words]);
    assert.match(stderr, reason);
    assert.deepEqual([status, stdout], [1, ""]);
  }
});

test("our own server's counts agree, and its cache is hit only by a shared prefix", SLOW, async () => {
  const server = await startScripted({ script: "One two three." }, ["--enable-prompt-tokens-details"]);
  try {
    const flags = ["--num-prompts", "4", "--max-concurrency", "1", "--input-len", "20", "--output-len", "9", "--json"];
    const bench = async (...more) => JSON.parse((await run(["bench", server.url, ...flags, ...more])).stdout);
    const [, cold, shared] = [await bench(), await bench(), await bench("--prefix-len", "60")];
    assert.deepEqual([cold.completed, cold.total_output_tokens, cold.short], [4, 36, 0]);
    assert.ok(cold.total_cached_tokens < 0.15 * cold.total_input_tokens, JSON.stringify(cold));
    assert.ok(shared.total_cached_tokens > 0.4 * shared.total_input_tokens, JSON.stringify(shared));
  } finally {
    await server.stop();
  }
});

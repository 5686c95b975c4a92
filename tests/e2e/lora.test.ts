// Adapters through a real server: their names, loading and unloading them under load, and a crash of the engine.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { describe, test } from "node:test";
import { scrape } from "../support/metrics.ts";
import { scratchFiles } from "../support/scratch.ts";
import { engineOf, SLOW, startServer, suiteServer } from "../support/server.ts";
import { medianGap, promptLogprobs, send, writeAdapter } from "../support/tiny-adapter.ts";
import { writeTinyCheckpoint } from "../support/tiny-checkpoint.ts";

const file = scratchFiles();
const weights = writeTinyCheckpoint(file("model"), "qwen3");
const adapterAt = (name, options) => writeAdapter(file(name), weights, options) && file(name);
const prompt = [...Buffer.from("A prompt that is long enough to be worth caching.")];
const key = { authorization: "Bearer secret" };
const cache = { PLUMBLINE_CACHE: file("cache") };

describe("a server that may load adapters", () => {
  const started = suiteServer(() => {
    // There is room for the first and one more, so that others are evicted.
    const flags = ["--lora-modules", `first=${adapterAt("first")}`, "--max-lora-rank", "4", "--max-loras", "1"];
    const more = ["--api-key", "secret", "--kv-cache-dtype", "f32", "--enable-prompt-tokens-details"];
    return startServer(file("model"), [...flags, ...more], { ...cache, VLLM_ALLOW_RUNTIME_LORA_UPDATING: "True" });
  });
  const server = { fetch: (path, init) => started.fetch(path, { ...init, headers: { ...init?.headers, ...key } }) };
  const call = async (path, body) => {
    const response = await send(server, path, body);
    return [response.status, await response.text()];
  };
  const load = (lora_name, lora_path, more) => call("/v1/load_lora_adapter", { lora_name, lora_path, ...more });
  const unload = (lora_name) => call("/v1/unload_lora_adapter", { lora_name });
  const body = (model, more) => ({ model, prompt, temperature: 0, max_tokens: 8, ignore_eos: true, ...more });
  const complete = async (...args) => (await send(server, "/v1/completions", body(...args))).json();

  test("it lists an adapter, answers under its name in every dialect, and counts it apart", SLOW, async () => {
    const { data } = await (await server.fetch("/v1/models")).json();
    assert.deepEqual(
      data.map(({ id, root, parent }) => [id, root, parent]),
      [
        ["test", undefined, undefined],
        ["first", file("first"), "test"],
      ],
    );
    const chat = { model: "first", messages: [{ role: "user", content: "Hi" }], max_tokens: 3 };
    for (const path of ["/v1/chat/completions", "/v1/messages", "/v2/chat"])
      assert.equal((await call(path, chat))[0], 200);
    const [, response] = await call("/v1/responses", { model: "first", input: "Hi", max_output_tokens: 16 });
    assert.equal(JSON.parse(response).model, "first");
    assert.equal((await call("/tokenize", { model: "first", prompt: "Hi" }))[0], 200);
    const sum = await scrape(server);
    assert.deepEqual(
      ["first", "test"].map((name) => sum("vllm:request_success_total", `model_name="${name}"`)),
      [4, 0],
    );
    assert.ok(sum("vllm:lora_requests_info", 'running_lora_adapters=""') > 0);
  });

  test("no prefix is shared across adapters, even by a salt that imitates one", SLOW, async () => {
    const cached = async (...args) => (await complete(...args)).usage.prompt_tokens_details.cached_tokens > 0;
    assert.deepEqual([await cached("test"), await cached("first"), await cached("first")], [false, false, true]);
    for (const cache_salt of ["1", "[1,null]"]) assert.equal(await cached("test", { cache_salt }), false);
    assert.deepEqual(await load("twin", file("first")), [200, "Success: LoRA adapter 'twin' added successfully."]);
    assert.equal(await cached("twin"), false);
    const before = await promptLogprobs(server, "twin", prompt);
    assert.equal((await load("twin", adapterAt("other", { seed: 2 }), { load_inplace: true }))[0], 200);
    assert.equal(await cached("twin"), false);
    assert.ok(medianGap(await promptLogprobs(server, "twin", prompt), before) > 0.1);
  });

  test("the routes need the key, and refuse what cannot be done", SLOW, async () => {
    for (const path of ["load", "unload"])
      assert.equal((await send(started, `/v1/${path}_lora_adapter`, {})).status, 401);
    for (const [answer, status, message] of [
      [load("first", file("first")), 400, /already been loaded/],
      [load("test", file("first")), 400, /name of a model/],
      [load("a,b", file("first")), 400, /no comma/],
      [load("new", file("nothing")), 404, /No adapter found/],
      [load("new", adapterAt("wide", { rank: 8 })), 400, /rank of 8 is above the limit of 4/],
      [unload("new"), 404, /cannot be found/],
    ]) {
      const [got, text] = await answer;
      assert.deepEqual([got, message.test(text)], [status, true], text);
    }
  });

  test("a stream outlasts eviction, its adapter's unloading and removal, and a crash", SLOW, async () => {
    await load("brief", adapterAt("brief", { seed: 3 }));
    const long = { max_tokens: 300 };
    const [due, first] = [await complete("brief", long), await promptLogprobs(server, "first", prompt)];
    const stream = (await send(server, "/v1/completions", body("brief", { ...long, stream: true }))).body;
    const reader = stream.pipeThrough(new TextDecoderStream()).getReader();
    let events = (await reader.read()).value;
    // Stopped, it cannot finish the stream before it is killed.
    const engine = engineOf(started);
    process.kill(engine, "SIGSTOP");
    const unloaded = await unload("brief").finally(() => {
      rmSync(file("brief"), { recursive: true });
      adapterAt("first", { seed: 9 });
      process.kill(engine, "SIGKILL");
    });
    assert.deepEqual(unloaded, [200, "Success: LoRA adapter 'brief' removed successfully."]);
    assert.equal((await complete("brief")).error.code, "model_not_found");
    const [again] = await Promise.all([promptLogprobs(server, "first", prompt), complete("twin")]);
    assert.ok(medianGap(again, first) < 1e-4);
    for (let part = await reader.read(); !part.done; part = await reader.read()) events += part.value;
    const pieces = [...events.matchAll(/^data: (\{.*)/gm)].map(([, json]) => JSON.parse(json).choices[0].text);
    assert.equal(pieces.join(""), due.choices[0].text);
    assert.equal((await scrape(server))("plumbline:engine_restarts_total"), 1);
  });
});

test(
  "on a quantised copy an adapter is near its answers, and the routes need their variable",
  SLOW,
  async (context) => {
    const scores = [];
    for (const flags of [[], ["--quantization", "q8_0"]]) {
      const modules = ["--enable-lora", "--lora-modules", `tuned=${adapterAt("tuned")}`];
      const server = await startServer(file("model"), [...flags, ...modules], cache);
      context.after(() => server.stop());
      scores.push(await promptLogprobs(server, "tuned", prompt), await promptLogprobs(server, "test", prompt));
      assert.equal(
        (await send(server, "/v1/load_lora_adapter", { lora_name: "a", lora_path: file("tuned") })).status,
        404,
      );
    }
    assert.ok(5 * medianGap(scores[0], scores[2]) < medianGap(scores[0], scores[3]));
  },
);

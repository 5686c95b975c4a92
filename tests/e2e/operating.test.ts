// The probe, the reset of the prefix cache, /server_info and /invocations, on real engines of each kind.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { EFFORT } from "../support/fuzz.ts";
import { anyGpu } from "../support/host-gpu/build.ts";
import { scrape } from "../support/metrics.ts";
import { scratchFiles } from "../support/scratch.ts";
import {
  engineOf,
  ONE_CPU_THREAD,
  SLOW,
  startPlumbline,
  startServer,
  suiteServer,
  whenServing,
} from "../support/server.ts";
import { sampled } from "../support/sound.ts";
import { sendSound } from "../support/speech.ts";
import { writeTinyGguf } from "../support/tiny-checkpoint.ts";
import { writeTinyBert } from "../support/tiny-pooling-models.ts";
import { SCRIPTS, voice, writeTinyWhisper } from "../support/tiny-whisper.ts";
import { COMPLETIONS, parseEvents, post, postJson, until } from "../support/wire.ts";

const file = scratchFiles();
const DEV = { VLLM_SERVER_DEV_MODE: "1", PLUMBLINE_CACHE: file("cache"), HF_TOKEN: "hf_secret" };
const probe = async (server, query = "") => (await server.fetch(`/health_generate${query}`)).json();

const engines = [["qwen3"], ["qwen3.6"]];
if (EFFORT > 1) engines.push(["gpt-oss"], ["qwen3", "--device", "cuda", "--paged-attention"]);

for (const [architecture, ...more] of engines) {
  describe([architecture, ...more].join(" "), () => {
    const cacheType = more.length > 0 ? "f16" : "f32";
    const flags = ["--enable-prompt-tokens-details", "--kv-cache-dtype", cacheType, "--kv-cache-tokens", "2048"];
    const server = suiteServer(async () =>
      startServer(
        await writeTinyGguf(file(architecture), architecture),
        [...flags, ...more, "--hf-token", "hf_secret"],
        { ...DEV, ...(more.length > 0 && anyGpu()) },
      ),
    );
    const request = (letter, more) => ({ prompt: letter.repeat(60), temperature: 0, max_tokens: 8, ...more });
    const complete = async (letter) => {
      const { choices, usage } = await postJson(server, COMPLETIONS, request(letter));
      return { text: choices[0].text, isCached: usage.prompt_tokens_details.cached_tokens > 0 };
    };
    const reset = async () => assert.deepEqual(await postJson(server, "/reset_prefix_cache", ""), { success: true });

    test("a probe moves no metric and leaves the cache, and a reset empties it and the swap space", SLOW, async () => {
      const [a, b] = [await complete("a"), await complete("b")];
      const counted = async () => (await (await server.fetch("/metrics")).text()).replace(/^process_.*/gm, "");
      await until(async () => (await scrape(server))("vllm:request_num_preemptions_count") === 2);
      const before = await counted();
      assert.deepEqual([await probe(server), await counted()], [{ status: "ok" }, before]);
      assert.deepEqual(await complete("b"), { ...b, isCached: true });
      assert.deepEqual(await complete("a"), { ...a, isCached: true });
      const source = more.length > 0 ? "device" : "host";
      assert.ok((await scrape(server))("vllm:prompt_tokens_cached_by_source_total", `source="${source}"`) > 0);
      await reset();
      assert.deepEqual([await complete("b"), await complete("a")], [b, a]);
      assert.equal(a.isCached || b.isCached, false);
    });

    test("a reply is the same with resets and probes all through it", SLOW, async () => {
      const long = request("c", { max_tokens: 300, ignore_eos: true });
      const { choices } = await postJson(server, COMPLETIONS, long);
      await reset();
      let isOver = false;
      const reply = (await post(server, COMPLETIONS, { ...long, stream: true })).text().finally(() => {
        isOver = true;
      });
      do await Promise.all([reset(), probe(server)]);
      while (!isOver);
      const chunks = parseEvents(await reply).slice(0, -1);
      assert.equal(chunks.map((chunk) => chunk.choices[0].text).join(""), choices[0].text);
    });

    test("/server_info and /metrics give the cache's size, and no token", SLOW, async () => {
      const text = await (await server.fetch("/server_info?config_format=json")).text();
      const { cache_config: cache } = JSON.parse(text).vllm_config;
      assert.deepEqual([cache.block_size * cache.num_gpu_blocks, cache.cache_dtype], [2048, cacheType]);
      assert.doesNotMatch(text, /secret/);
      const labels = `block_size="16",cache_dtype="${cacheType}",enable_prefix_caching="True",num_gpu_blocks="128"`;
      assert.equal((await scrape(server))("vllm:cache_config_info", labels), 1);
    });

    test("an engine that is frozen passes /health, and fails /health_generate", SLOW, async () => {
      process.kill(engineOf(server), "SIGSTOP");
      await until(async () => (await probe(server, "?timeout_s=0.05")).reason === "probe_timeout");
      assert.equal((await server.fetch("/health")).status, 200);
      const waiting = probe(server);
      process.kill(engineOf(server), "SIGKILL");
      assert.match((await waiting).reason, /probe_failed|engine_dead/);
      await until(async () => (await probe(server)).status === "ok");
    });
  });
}

describe("an embedder, a reranker and a speech model", () => {
  const server = suiteServer(() => {
    writeTinyBert(file("embed"));
    writeTinyBert(file("rank"), { scores: true });
    writeTinyWhisper(file("hear"), { scripts: SCRIPTS });
    const names = ["embed", "rank", "hear"];
    const words = ["serve", ...names.map((name) => file(name)), "--served-model-name", ...names];
    return whenServing(startPlumbline([...words, "--port", "0", ...ONE_CPU_THREAD], DEV));
  });

  test("are probed, and then answer /invocations as they do their own routes", SLOW, async () => {
    assert.deepEqual(await probe(server), { status: "ok" });
    assert.deepEqual(await postJson(server, "/reset_prefix_cache", ""), { success: true });
    for (const [path, body] of [
      ["/v1/embeddings", { input: "ab" }],
      ["/score", { model: "embed", text_1: "a", text_2: ["b", "c"] }],
      ["/classify", { model: "rank", input: ["ab"] }],
      ["/rerank", { model: "rank", query: "a", documents: ["b", "c"] }],
      ["/score", { model: "rank", queries: "a", documents: ["b", "c"] }],
    ]) {
      const answer = async (to) => ({ ...(await postJson(server, to, body)), id: "", created: 0 });
      assert.deepEqual(await answer("/invocations"), await answer(path));
    }
    const refusal = async (model) =>
      (await postJson(server, "/invocations", { model, prompt: "a" }, 400)).error.message;
    assert.match(await refusal("embed"), /Send input .* or query .* or queries/);
    assert.match(await refusal("hear"), /takes sound/);
    assert.match((await (await sendSound(server, sampled(voice, 1), { model: "hear" })).json()).text, /Guten Tag/);
  });
});

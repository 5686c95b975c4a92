// The paged path, on a pretend GPU that computes on the host or on a real one, gives the answers of the stock path.

import assert from "node:assert/strict";
import { test } from "node:test";
import { anyGpu } from "../../../support/host-gpu/build.ts";
import { tinyModels } from "../../../support/in-process.ts";
import { startServer } from "../../../support/server.ts";
import { COMPLETIONS, post, postJson } from "../../../support/wire.ts";

const SLOW = { timeout: 600_000 };
const tiny = tinyModels();
const noDrafts = ["--speculative-config", '{"num_speculative_tokens": 0}'];

/** A server on the paged path, and one that has a mask, no cache of prefixes and the host's sampler. */
async function servers(context, architecture, flags) {
  const path = await tiny(architecture);
  const stock = ["--kv-cache-dtype", "f32", "--no-enable-prefix-caching", "--max-num-seqs", "1", ...noDrafts];
  const start = async (...args) => {
    const server = await startServer(path, ...args);
    context.after(() => server.stop());
    return server;
  };
  const paged = await start(["--device", "cuda", "--paged-attention", ...flags], anyGpu());
  assert.match(paged.log(), /Paged attention is on: its kernel is within/);
  return [paged, await start(stock)];
}

async function metric(server, name) {
  const text = await (await server.fetch("/metrics")).text();
  return Number(new RegExp(`^vllm:${name}\\S* (\\S+)`, "m").exec(text)[1]);
}

const shared = "All of these requests begin with the same words. ".repeat(3);
const letters = (text) => Object.fromEntries([...text].map((letter) => [letter.charCodeAt(0), 100]));

/** All but the last two leave the engine free to plan ahead. */
const kinds = [
  { temperature: 0 },
  { temperature: 2 },
  { temperature: 2, top_p: 0.8 },
  { temperature: 2, top_k: 5, top_p: 0.9, presence_penalty: 1.5, frequency_penalty: 0.3, repetition_penalty: 1.1 },
  { temperature: 2, min_p: 0.1, stop_token_ids: [..."aeiou"].map((letter) => letter.charCodeAt(0)), min_tokens: 9 },
  { temperature: 2, max_tokens: 1 },
  { temperature: 0, logit_bias: letters("ab") },
  { temperature: 2, structured_outputs: { regex: "([a-z]{3}, and then ){3}" } },
];

for (const [architecture, name, flags, count] of [
  ["qwen3", "running ahead", noDrafts, 6],
  ["qwen3", "with drafts and a grammar", [], 8],
  ["gpt-oss", "with windows and sinks", [], 7],
  ["gemma3", "in small steps", ["--max-num-batched-tokens", "20"], 8],
  ["qwen3.6-moe", "as a hybrid", [], 6],
]) {
  test(
    `${architecture}, ${name}: a crowded cache gives the tokens and logprobs of a cold run`,
    SLOW,
    async (context) => {
      const [paged, stock] = await servers(context, architecture, ["--kv-cache-tokens", "512", ...flags]);
      const bodies = Array.from({ length: 2 * count }, (_, seed) => ({
        ...{ prompt: `${shared}${`Number ${seed}. `.repeat(1 + (seed % 5))}`, max_tokens: 40 + 3 * seed, seed },
        // Other tokens are not valid text, so they could not be scored.
        ...{ logprobs: 0, logit_bias: letters("abcdefghijklmnopqrstuvwxyz"), ...kinds[seed % count] },
      }));
      const ask = async (server, body) => (await postJson(server, COMPLETIONS, body)).choices[0];
      const replies = await Promise.all(bodies.map((body) => ask(paged, body)));
      assert.ok((await metric(paged, "num_preemptions_total")) > 0);

      let same = 0;
      for (const [index, body] of bodies.entries()) {
        const [got, due] = [replies[index], await ask(stock, body)];
        if (got.text === due.text && got.finish_reason === due.finish_reason) same++;
        // Rounding can flip a near tie, so each reply is also scored as it stands.
        const scoring = { prompt: body.prompt + got.text, echo: true, max_tokens: 0, logprobs: 0 };
        const scores = (await ask(stock, scoring)).logprobs.token_logprobs.slice(body.prompt.length);
        const gaps = scores.map((score, at) => Math.abs(score - got.logprobs.token_logprobs[at])).sort((a, b) => a - b);
        assert.ok(gaps[Math.floor(0.9 * gaps.length)] < 0.15, `reply ${index} is off by ${gaps}`);
      }
      assert.ok(same >= 0.7 * bodies.length, `only ${same} of ${bodies.length} replies are the same`);
    },
  );
}

test(
  "a prompt is scored on the device, and requests that are dropped mid-step harm no other",
  SLOW,
  async (context) => {
    const [paged, stock] = await servers(context, "qwen3", ["--max-model-len", "1024", ...noDrafts]);
    const dropped = Array.from({ length: 6 }, async (_, seed) => {
      const reader = (
        await post(paged, COMPLETIONS, { prompt: shared, max_tokens: 800, seed, stream: true })
      ).body.getReader();
      for (let chunks = 0; chunks <= seed; chunks++) await reader.read();
      await reader.cancel();
    });
    const body = { prompt: shared.repeat(3), echo: true, max_tokens: 30, temperature: 0, logprobs: 2 };
    const [got, due] = await Promise.all(
      [paged, stock].map(async (server) => (await postJson(server, COMPLETIONS, body)).choices[0]),
    );
    await Promise.all(dropped);
    assert.equal(got.text, due.text);
    const gaps = due.logprobs.token_logprobs.map((score, at) => Math.abs(score - got.logprobs.token_logprobs[at]));
    assert.ok(gaps.length === 471 && Math.max(...gaps) < 0.3, `the logprobs are off by up to ${Math.max(...gaps)}`);
    assert.doesNotMatch(paged.log(), /Starting another/);
  },
);

test("a finished request's prefix stays on the device with no swap space", SLOW, async (context) => {
  const [paged] = await servers(context, "qwen3", ["--max-model-len", "1024", "--swap-space", "0"]);
  const ask = (n) => postJson(paged, COMPLETIONS, { prompt: `${n} `.repeat(300), max_tokens: 2 });
  // The stock path keeps 4,096 idle cells.
  for (let n = 0; n < 9; n++) await ask(n);
  await ask(0);
  assert.equal(await metric(paged, "prefix_cache_hits_total"), 599);
});

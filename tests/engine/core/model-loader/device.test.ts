// The default device, a GPU if there is one, against a plain run on the CPU.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tinyModels } from "../../../support/in-process.ts";
import { assertClose } from "../../../support/pooling.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { startServer } from "../../../support/server.ts";
import { writeTinyBert } from "../../../support/tiny-pooling-models.ts";
import { COMPLETIONS, postJson } from "../../../support/wire.ts";

const [file, tiny] = [scratchFiles(), tinyModels()];

// These run on the GPU where there is one. Its rounding can flip a token, so they compare logprobs and not text.
for (const [architecture, ...flags] of [
  ["qwen3"],
  ["qwen3.6-moe"],
  ["gpt-oss"],
  ["qwen3", "--kv-cache-dtype", "fp8"],
]) {
  const name = [architecture, ...flags].join(" ");
  test(`${name}: a crowded cache on the default device gives the logprobs of a cold run on the CPU`, {
    timeout: 600_000,
  }, async (context) => {
    const path = await tiny(architecture);
    const crowded = ["--kv-cache-tokens", "768", "--speculative-config", '{"num_speculative_tokens": 3}', ...flags];
    const cold = ["--device", "cpu", "--kv-cache-dtype", "f32", "--no-enable-prefix-caching"];
    const [server, reference] = await Promise.all([
      startServer(path, [...crowded, "--device", "auto"]),
      startServer(path, cold),
    ]);
    context.after(() => Promise.all([server.stop(), reference.stop()]));

    const shared = "All of these requests begin with the same words. ".repeat(6);
    const prompts = Array.from({ length: 8 }, (_, n) => `${shared}${`Number ${n}. `.repeat(n + 1)}`);
    const ask = (prompt) => postJson(server, COMPLETIONS, { prompt, temperature: 0, max_tokens: 120, logprobs: 0 });
    const replies = await Promise.all(prompts.map(ask));
    assert.match(await (await server.fetch("/metrics")).text(), /^vllm:num_preemptions_total\S* [1-9]/m);
    for (const [index, { choices }] of replies.entries()) {
      const scoring = { prompt: prompts[index] + choices[0].text, echo: true, max_tokens: 0, logprobs: 0 };
      const due = (await postJson(reference, COMPLETIONS, scoring)).choices[0].logprobs.token_logprobs.slice(-120);
      const gaps = choices[0].logprobs.token_logprobs
        .map((logprob, at) => Math.abs(logprob - due[at]))
        .sort((a, b) => a - b);
      assert.ok(gaps[60] < 0.04 && gaps[108] < 0.3, `half of the gaps reach ${gaps[60]}, and a tenth ${gaps[108]}`);
    }
  });
}

test("an encoder on the default device gives the embeddings of the CPU", { timeout: 600_000 }, async () => {
  const path = writeTinyBert(file("bert"));
  const input = [3, 40, 300].map((length) => Array.from({ length }, (_, at) => 5 + ((at * 7) % 52)));
  const embed = async (device) => {
    const server = await startServer(path, ["--device", device], { PLUMBLINE_CACHE: file("cache") });
    const { data } = await postJson(server, "/v1/embeddings", { input }).finally(() => server.stop());
    return data.map(({ embedding }) => embedding);
  };
  assertClose(await embed("auto"), await embed("cpu"));
});

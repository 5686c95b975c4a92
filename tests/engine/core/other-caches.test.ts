// Latent attention and Mamba-2, on the default path: a crowded cache, swapping and drafts change no answer.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { EFFORT } from "../../support/fuzz.ts";
import { writeHeadedGguf } from "../../support/headed-checkpoint.ts";
import { anyGpu } from "../../support/host-gpu/build.ts";
import { engineFor, greedy, jobOf, plain } from "../../support/in-process.ts";
import { assertClose } from "../../support/pooling.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { SLOW, startServer } from "../../support/server.ts";
import { writeTinyMixture } from "../../support/tiny-mixtures.ts";
import { COMPLETIONS, postJson } from "../../support/wire.ts";

const file = scratchFiles();
const letters = (seed, length) =>
  fc.sample(fc.integer({ min: 97, max: 122 }), { seed, numRuns: length, unbiased: true });
const logprobsOf = (results) => results.map(({ logprobs }) => logprobs.map(({ logprob }) => logprob));

for (const architecture of ["deepseek-v3", "nemotron-h"]) {
  const folder = writeTinyMixture(file(architecture), architecture);
  const path = await writeHeadedGguf(folder);

  test(`${architecture}: a crowded f16 cache with drafts gives the logprobs of a cold f32 run`, SLOW, () => {
    // A draw between two letters at this temperature repeats itself enough for drafts, and rounding seldom flips it.
    const sampling = (seed) => ({
      ...greedy,
      temperature: 1e4,
      seed,
      topK: 2,
      logitBias: [
        [97, 100],
        [98, 100],
      ],
    });
    const jobs = [0, 1, 2, 3, 4].map((at) =>
      jobOf([...letters(1, 40), ...letters(2 + at, 10 + 7 * at)], {
        sampling: sampling(at),
        logprobs: 0,
        maxTokens: 40,
      }),
    );
    const cold = logprobsOf(engineFor(path, plain)(jobs));
    const limits = { cacheType: "f16", cacheTokens: 256, sequences: 5, batchTokens: 32, hostCacheBytes: 1e9 };
    const run = engineFor(path, { ...limits, speculation: { tokens: 3, head: architecture === "deepseek-v3" } });
    const [first, again] = [run(jobs), run(jobs)];
    for (const results of [first, again]) assertClose(logprobsOf(results), cold, 0.1);
    const { preemptions, draftTokens, acceptedTokens } = run.stats();
    assert.ok(preemptions > 0 && acceptedTokens > 0 && draftTokens > acceptedTokens);
    assert.ok(again.every(({ cachedTokens }) => cachedTokens >= 40));
  });

  const mtp = ["--speculative-config", '{"method": "mtp"}'];
  const servers = [
    [["--device", "cuda", ...mtp], 0.05],
    [["--device", "cuda", "--paged-attention"], 0.05],
    [["--quantization", "q8_0", ...mtp], 0.3],
    [["--kv-cache-dtype", "q8_0"], 0.3],
  ];
  for (const [flags, limit] of EFFORT > 1 ? servers : []) {
    test(`${architecture} is served with ${flags.join(" ")}`, SLOW, async (context) => {
      const env = { PLUMBLINE_CACHE: file("cache"), ...(flags.includes("cuda") && anyGpu()) };
      const server = await startServer(folder, ["--kv-cache-tokens", "512", ...flags], env);
      context.after(() => server.stop());
      const [cold] = engineFor(path, plain)([jobOf(letters(1, 40), { logprobs: 0, maxTokens: 30 })]);
      const body = { prompt: [...letters(1, 40), ...cold.tokens], echo: true, logprobs: 0, max_tokens: 20 };
      const { choices } = await postJson(server, COMPLETIONS, body);
      assertClose(choices[0].logprobs.token_logprobs.slice(40, 70), logprobsOf([cold]), limit);
    });
  }
}

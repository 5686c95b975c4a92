import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { test } from "node:test";
import fc from "fast-check";
import { instructionSets } from "../../ffi/build/native.ts";
import { root, run } from "../../ffi/build/steps.ts";
import { quantize } from "../../ffi/quantize.ts";
import { engineFor, jobOf, plain, tinyModels } from "../support/in-process.ts";
import { scratchFiles } from "../support/scratch.ts";

const SLOW = { timeout: 120_000 };
const [file, tiny] = [scratchFiles(), tinyModels()];
const threads = Math.min(2, availableParallelism());
const features = readFileSync("/proc/cpuinfo", "utf8").split(/\s/);

for (const [set, options] of Object.entries(instructionSets)) {
  const skip = options.some((option) => !features.includes(option.slice(2))) && `this processor lacks ${set}`;
  test(`the ${set} attention kernel gives the textbook's result`, { ...SLOW, skip }, () => {
    const sources = ["tests/ffi/attend.cpp", "ffi/native/simd/attend.cpp"];
    run("c++", ["-std=c++17", "-O2", ...options, `-DPL_SET=${set}`, ...sources, "-o", file(set)], root);
    const error = execFileSync(file(set), { encoding: "utf8" });
    assert.ok(Number.parseFloat(error) < 2e-4, `its largest error is ${error}`);
  });
}

// An f32 cache goes through ggml's own attention.
for (const [architecture, cacheType, tolerance] of [
  ["qwen3", "f16", 0.02],
  ["qwen3", "bf16", 0.2],
  ["qwen3", "q8_0", 0.3],
  ["qwen3.6", "f16", 0.02],
  ["gpt-oss", "f16", 0.02],
  ["gemma3", "f16", 0.02],
]) {
  test(
    `${architecture} in ${cacheType}: sequences that share a pass each attend to their own cells`,
    SLOW,
    async () => {
      const path = await tiny(architecture);
      const together = engineFor(path, { cacheType, threads, batchTokens: 150 });
      const alone = engineFor(path, plain);
      const letters = (maxLength) =>
        fc.array(fc.integer({ min: 97, max: 122 }), { minLength: 1, maxLength, size: "max" });
      const property = fc.property(
        letters(150),
        fc.array(letters(90), { minLength: 1, maxLength: 5 }),
        (shared, ends) => {
          const jobs = ends.map((end, n) => jobOf([...(n % 2 ? [] : shared), ...end], { logprobs: 0, maxTokens: 4 }));
          for (const [index, { tokens, logprobs }] of together(jobs).entries()) {
            const scoring = jobOf([...jobs[index].prompt, ...tokens], {
              logprobs: 0,
              scoresPrompt: true,
              maxTokens: 0,
            });
            const due = alone([scoring])[0].promptLogprobs.slice(-4);
            const gap = Math.max(...due.map(({ logprob }, at) => Math.abs(logprob - logprobs[at].logprob)));
            assert.ok(gap < tolerance, `a logprob is off by ${gap}`);
          }
        },
      );
      fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true });
    },
  );
}

test("Q8_0 weights give the same scores in a narrow step as in a wide one", SLOW, async () => {
  quantize(await tiny("qwen3"), file("q8.gguf"), "q8_0");
  const job = jobOf([...Buffer.from("a prompt to score, a few tokens at a time")], {
    logprobs: 0,
    scoresPrompt: true,
    maxTokens: 0,
  });
  const scores = (batchTokens) =>
    engineFor(file("q8.gguf"), { ...plain, threads, batchTokens })([job])[0].promptLogprobs;
  const due = scores(64);
  for (const batchTokens of [2, 3, 7]) {
    const gaps = scores(batchTokens).map(({ logprob }, at) => Math.abs(logprob - due[at].logprob));
    assert.ok(gaps.length === 40 && Math.max(...gaps) < 0.2, `in steps of ${batchTokens}, the gaps are ${gaps}`);
  }
});

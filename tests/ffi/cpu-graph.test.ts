// Real models' graphs on our CPU kernels: that each hook fires, and that the answers are those of ggml's kernels.

import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { test } from "node:test";
import fc from "fast-check";
import { startCpuKernels } from "../../engine/core/model-loader/cpu-kernels.ts";
import { loadPooler } from "../../engine/core/pooling/load.ts";
import { Kernel } from "../../ffi/kernels.ts";
import { quantize } from "../../ffi/quantize.ts";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { engineFor, jobOf, plain, tinyModels } from "../support/in-process.ts";
import { assertClose } from "../support/pooling.ts";
import { scratchFiles } from "../support/scratch.ts";
import { writeTinyCheckpoint } from "../support/tiny-checkpoint.ts";
import { CLS, SEP, writeTinyBert } from "../support/tiny-pooling-models.ts";
import { writeSafetensors } from "../support/write-safetensors.ts";

const SLOW = { timeout: 120_000 };
const [file, tiny] = [scratchFiles(), tinyModels()];
const threads = Math.min(2, availableParallelism());
startCpuKernels();
const kernels = Kernel.all();

/** The result of some work, and how often each kernel was used for it. */
function counted(work) {
  const before = kernels.map(({ uses }) => uses);
  const result = work();
  return { result, uses: Object.fromEntries(kernels.map(({ name, uses }, at) => [name, uses - before[at]])) };
}

/** `load` gives a function that runs a model. Each side loads its own, since ggml cannot read packed weights. */
function onAndOff(load) {
  const on = counted(load(threads));
  for (const kernel of kernels) kernel.enable(false);
  try {
    const off = counted(load(1));
    assert.deepEqual(new Set(Object.values(off.uses)), new Set([0]));
    return { uses: on.uses, on: on.result, off: off.result };
  } finally {
    for (const kernel of kernels) kernel.enable(true);
  }
}

/** `due` has the fewest nodes that each kernel takes in a pass. The plain set has only some of the kernels. */
function assertFired(uses, due, passes) {
  for (const [name, count] of Object.entries({ barrier: 1, ...due })) {
    if (!(name in uses) && kernels.length === 2) continue;
    assert.ok(
      uses[name] >= count * passes,
      `${name} took ${uses[name]} nodes in ${passes} passes, not ${count} in each`,
    );
  }
}

async function converted(folder) {
  await convert(planConversion(folder, {}), ["model.safetensors"], `${folder}.gguf`, () => {});
  return `${folder}.gguf`;
}

function tied() {
  const { "lm_head.weight": _, ...tensors } = writeTinyCheckpoint(file("tied"), "gemma3", {
    config: { tie_word_embeddings: true },
  });
  writeSafetensors(file("tied/model.safetensors"), tensors);
  return converted(file("tied"));
}

async function quantised(architecture, type) {
  quantize(await tiny(architecture), file(`${architecture}-${type}.gguf`), type);
  return file(`${architecture}-${type}.gguf`);
}

// The tiny models have four layers, and in a hybrid one, two of them attend.
const attending = (layers) => ({ attention: layers, rope: 2 * layers, "cache-write": 2 * layers });
const dense = { ...attending(4), norm: 17, arithmetic: 25 };

// Logprobs reach -35 here, and these models magnify each flip in the rounding of inputs to 8 bits.
for (const [name, write, due, tolerance] of [
  ["a dense model", () => tiny("qwen3"), { ...dense, swiglu: 4, f32: 29 }, 0.04],
  ["tied embeddings", tied, { ...dense, f32: 29 }, 0.04],
  ["experts with biases", () => tiny("gpt-oss"), { ...attending(4), experts: 12, f32: 29 }, 0.04],
  ["a hybrid with experts", () => tiny("qwen3.6-moe"), { attention: 2, "cache-write": 4, experts: 8, swiglu: 8 }, 0.04],
  ["Q8_0 weights", () => quantised("qwen3", "q8_0"), { ...dense, q8_0: 29 }, 0.6],
  ["Q4_0 experts", () => quantised("gpt-oss", "q4_0"), { experts: 12, q4_0: 28 }, 0.6],
]) {
  test(`${name}: each kernel takes its nodes, and the logprobs are ggml's`, SLOW, async () => {
    const path = await write();
    // Passes of 16, 16, 16 and 1 tokens. A pass of the same shape as the last may keep its plan, and count no uses.
    const prompt = [...Buffer.from("a prompt to score, in three passes and one more..")];
    const job = jobOf(prompt, { logprobs: 0, scoresPrompt: true, maxTokens: 1 });
    const { uses, on, off } = onAndOff((threads) => {
      const run = engineFor(path, { ...plain, threads, cacheType: "f16", batchTokens: 16 });
      return () => run([job])[0].promptLogprobs.map(({ logprob }) => logprob);
    });
    assertFired(uses, due, 2);
    assert.equal(on.length, 48);
    const gap = on.reduce((sum, logprob, at) => sum + Math.abs(logprob - off[at]), 0) / on.length;
    assert.ok(gap < tolerance, `the logprobs are off by ${gap} on average`);
  });
}

test("an encoder: each kernel takes its nodes, and the embeddings are ggml's", SLOW, async () => {
  const path = await converted(writeTinyBert(file("bert")));
  const inputs = [3, 40, 11].map((length) => [CLS, ...Array.from({ length }, (_, at) => 5 + ((at * 7) % 52)), SEP]);
  const { uses, on, off } = onAndOff((threads) => {
    const { pooler } = loadPooler(
      { path, device: "cpu", gpus: 1, threads },
      { reads: "mean", head: [], streams: false },
    );
    const stretches = inputs.map((tokens, slot) => ({ tokens, slot, start: 0, end: tokens.length }));
    return () => pooler.run(stretches).map((vector) => [...vector]);
  });
  assertFired(uses, { attention: 2, norm: 5, arithmetic: 20, f32: 8 }, 1);
  assert.equal(on.flat().length, 3 * 64);
  assertClose(on, off);
});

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
      const { uses } = counted(() => fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true }));
      assertFired(uses, { attention: 2 }, 6);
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

// Whether weights on the CPU are packed, copied or mapped, and that a model which does not fit is still served.

import assert from "node:assert/strict";
import { copyFileSync, readFileSync, statSync } from "node:fs";
import { test } from "node:test";
import { loadModel } from "../../../../engine/core/model-loader/load.ts";
import { storageOnCpu } from "../../../../engine/core/model-loader/storage.ts";
import { engineFor, jobOf, plain, tinyModels } from "../../../support/in-process.ts";
import { assertClose } from "../../../support/pooling.ts";
import { scratchFiles } from "../../../support/scratch.ts";

const [file, tiny] = [scratchFiles(), tinyModels()];
const GIB = 2 ** 30;

for (const [kernels, weights, free, how, fits, ggmlRepacks] of [
  ["ours", 0.4, 1, "packed", true, false],
  ["ours", 0.6, 1, "mapped", false, false],
  ["ours", 50, 64, "packed", true, false],
  ["ours", 56, 64, "mapped", false, false],
  ["ours", 100, 64, "mapped", false, false],
  ["ggml's", 1, 64, "copied", true, true],
  ["ggml's", 1, 3, "mapped", true, true],
  ["ggml's", 8, 64, "mapped", true, true],
  ["ggml's", 100, 64, "mapped", false, false],
]) {
  test(`with kernels that are ${kernels}, ${weights} GiB of weights in ${free} GiB are ${how}`, () => {
    const machine = { freeBytes: free * GIB, cpuKernels: { packs: kernels === "ours" } };
    assert.deepEqual(storageOnCpu(weights * GIB, machine), { how, fits, ggmlRepacks });
  });
}

for (const architecture of ["qwen3", "gpt-oss"]) {
  test(`${architecture} that does not fit stays mapped, says so, and answers alike`, { timeout: 120_000 }, async () => {
    const path = file(`${architecture}.gguf`);
    copyFileSync(await tiny(architecture), path);
    const hostMemoryBytes = statSync(path).size;
    const isMapped = () => readFileSync("/proc/self/maps", "utf8").includes(path);
    const job = jobOf([...Buffer.from("A prompt of some length")], { logprobs: 0, maxTokens: 12 });
    const [roomy] = engineFor(path, plain)([job]);
    assert.equal(isMapped(), false);
    const [cramped] = engineFor(path, { ...plain, hostMemoryBytes })([job]);
    assert.equal(isMapped(), true);
    assert.deepEqual([cramped.tokens, cramped.finish], [roomy.tokens, "length"]);
    assertClose(...[cramped, roomy].map(({ logprobs }) => logprobs.map(({ logprob }) => logprob)));

    const settings = { path, device: "cpu", gpus: 1, threads: 1, cacheType: "f16", cacheTokens: 256 };
    const { notes } = loadModel({ ...settings, hostMemoryBytes }).facts;
    assert.match(notes.join("\n"), /Warning: the weights take .* so they stay mapped from their file/);
  });
}

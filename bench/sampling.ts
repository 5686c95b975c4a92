import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root, run, step } from "../ffi/build/steps.ts";
import { loadCpuBackend } from "../ffi/devices.ts";
import { addressOf, Sampler, type SamplerSettings, sample } from "../ffi/sampler.ts";
import { Threads } from "../ffi/threads.ts";
import { median } from "./compare.ts";
import { seededIntegers } from "./random.ts";

const [rows, size] = [64, 151_936];

export const neutralSampling: SamplerSettings = {
  ...{ temperature: 1, topK: 0, topP: 1, minP: 0, seed: 1 },
  ...{ repetitionPenalty: 1, presencePenalty: 0, frequencyPenalty: 0, logitBias: [] },
};

const cases: Readonly<Record<string, Partial<SamplerSettings>>> = {
  greedy: { temperature: 0 },
  "top_k 20, top_p 0.8": { temperature: 0.7, topK: 20, topP: 0.8 },
  "top_p 0.9 alone": { topP: 0.9 },
  "min_p 0.05 alone": { minP: 0.05 },
  "temperature alone": {},
};

function plainRead(threads: number): number {
  const source = join(root, "bench/plain-read.cpp");
  const flags = [
    "-O3",
    "-march=native",
    "-ffast-math",
    "-funroll-loops",
    "-fvariable-expansion-in-unroller",
    "-pthread",
  ];
  const folder = step("plain-read", [readFileSync(source), ...flags], (draft) => {
    run("c++", [...flags, source, "-o", join(draft, "plain-read")]);
  });
  return Number(execFileSync(join(folder, "plain-read"), [threads, rows, size].map(String), { encoding: "utf8" }));
}

/** Rows in which the token of rank r has a probability near r^-1.3, which is a flat one for a language model. */
function zipfLogits(): Float32Array {
  const between = seededIntegers(1);
  return Float32Array.from({ length: rows * size }, () => 20 - 1.3 * Math.log(between(1, size)));
}

/** A step's sampling alone, against one plain read of the same logits by as many threads. */
export function samplingTable(threadCount: number): string {
  loadCpuBackend();
  const threads = new Threads(threadCount);
  const logits = zipfLogits();
  const lines = Object.entries(cases).map(([name, settings]) => {
    const read = plainRead(threadCount);
    const picks = Array.from({ length: rows }, (_, row) => ({
      sampler: new Sampler(size, { ...neutralSampling, ...settings }, row, new Int32Array()),
      logits: addressOf(logits.subarray(row * size)),
    }));
    const times = Array.from({ length: 301 }, (_, position) => {
      const step = picks.map(({ sampler, logits }) => ({ sampler, logits, position }));
      const began = performance.now();
      sample(threads, step);
      return performance.now() - began;
    });
    return `| ${name} | ${median(times).toFixed(2)} | ${read.toFixed(2)} | ${(median(times) / read).toFixed(2)}x |`;
  });
  const head = `| ${rows} rows of ${logits.length / rows} logits, ${threadCount} threads | Sampling, ms | Plain read, ms | Ratio (goal: 1.5x or less) |`;
  return [head, "|---|---:|---:|---:|", ...lines].join("\n");
}

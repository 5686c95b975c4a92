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

const neutral: SamplerSettings = {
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

/**
 * Rows in which the token of rank r has a probability near r^-s. At s = 3 the likeliest has 83%, as in most of a
 * model's steps. At 1.3 it has 26%, and a tenth of the mass is past rank 500.
 */
function zipfLogits(steepest: number): Float32Array {
  const between = seededIntegers(1);
  const exponent = (row: number): number => 1.3 + ((steepest - 1.3) * row) / rows;
  return Float32Array.from(
    { length: rows * size },
    (_, at) => 20 - exponent(Math.floor(at / size)) * Math.log(between(1, size)),
  );
}

/** A step's sampling alone, against one plain read of the same logits by as many threads. */
export function samplingTable(threadCount: number): string {
  loadCpuBackend();
  const threads = new Threads(threadCount);
  const reads: number[] = [];
  const time = (logits: Float32Array, settings: Partial<SamplerSettings>): number => {
    reads.push(plainRead(threadCount));
    const samplers = Array.from(
      { length: rows },
      (_, row) => new Sampler(size, { ...neutral, ...settings }, row, new Int32Array()),
    );
    const times = Array.from({ length: 301 }, (_, position) => {
      const step = samplers.map((sampler, row) => ({
        sampler,
        logits: addressOf(logits.subarray(row * size)),
        position,
      }));
      const began = performance.now();
      sample(threads, step);
      return performance.now() - began;
    });
    return median(times);
  };
  const [mixed, flat] = [zipfLogits(3), zipfLogits(1.3)];
  const results = Object.entries(cases).map(([name, settings]) => ({
    name,
    times: [time(mixed, settings), time(flat, settings)],
  }));
  const read = Math.min(...reads);
  return [
    `Sampling ${rows} rows of ${size} logits on ${threadCount} threads. The quickest plain read took ${read.toFixed(2)} ms.\n`,
    "| Settings | Rows from flat to peaked | All rows flat |",
    "|---|---:|---:|",
    ...results.map(
      ({ name, times }) =>
        `| ${name} | ${times.map((ms) => `${ms.toFixed(2)} ms, ${(ms / read).toFixed(2)}x`).join(" | ")} |`,
    ),
  ].join("\n");
}

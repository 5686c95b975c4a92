// The sampler's time against one plain read of the logits.

import { seededIntegers } from "../cli/load/random.ts";
import { loadCpuBackend } from "../ffi/devices.ts";
import { addressOf, Sampler, type SamplerSettings, sample } from "../ffi/sampler.ts";
import { Threads } from "../ffi/threads.ts";
import { median } from "./compare.ts";
import { runProgram } from "./program.ts";
import { spinDownMs } from "./workload.ts";

const [rows, size] = [64, 151_936];
const [rounds, stepsInRound] = [9, 101];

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

/** The median milliseconds of a step's sampling. */
function samplingTime(threads: Threads, logits: Float32Array, samplers: readonly Sampler[], round: number): number {
  const times = Array.from({ length: stepsInRound }, (_, index) => {
    const position = round * stepsInRound + index;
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
}

/** Sampling takes turns with a plain read of as many logits by as many threads, so that a drift falls on both. */
export function samplingTable(threadCount: number): string {
  loadCpuBackend();
  const threads = new Threads(threadCount);
  const reads: number[] = [];
  const ratio = (logits: Float32Array, settings: Partial<SamplerSettings>): string => {
    const samplers = Array.from(
      { length: rows },
      (_, row) => new Sampler(size, { ...neutral, ...settings }, row, new Int32Array()),
    );
    const ratios = Array.from({ length: rounds }, (_, round) => {
      Bun.sleepSync(spinDownMs);
      const read = runProgram("plain-read", threadCount, rows, size);
      reads.push(read);
      return samplingTime(threads, logits, samplers, round) / read;
    });
    return `${median(ratios).toFixed(2)}x`;
  };
  const [mixed, flat] = [zipfLogits(3), zipfLogits(1.3)];
  const lines = Object.entries(cases).map(
    ([name, settings]) => `| ${name} | ${ratio(mixed, settings)} | ${ratio(flat, settings)} |`,
  );
  return [
    `Sampling ${rows} rows of ${size} logits on ${threadCount} threads, against a plain read of ${median(reads).toFixed(2)} ms.\n`,
    "| Settings | Rows from flat to peaked | All rows flat |",
    "|---|---:|---:|",
    ...lines,
  ].join("\n");
}

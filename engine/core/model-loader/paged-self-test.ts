// Compares the paged CUDA path with the stock one, on the device and with the model that is to be served.

import { Context, type ContextShape } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import { addressOf, lateToken, type Pick, readLogits, Sampler, StartedPicks, sample } from "../../../ffi/sampler.ts";
import type { Handle } from "../../../ffi/symbols.ts";
import { Threads } from "../../../ffi/threads.ts";
import { tokenTable } from "../../../ffi/tokenizer.ts";
import { isStateful } from "./shape.ts";

/** Both kernels round queries and weights to f16. A real fault gives a difference near 1. */
const kernelTolerance = 0.02;
/** A model magnifies that rounding, above all where it quantises its activations or picks experts. */
const logitTolerance = 0.2;
const logprobTolerance = 0.002;

const shape: Omit<ContextShape, "lookup"> = {
  ...{ cells: 1024, longest: 1024, slots: 5, batch: 512, rows: 8 },
  ...{ rollback: 0, cacheType: "f16", fusedAttention: true },
};

/** How many tokens each slot gets in each pass. A size that is decoded three times is replayed from its graph. */
const prompts = [
  [200, 30, 1, 0],
  [1, 9, 70, 150],
];
const passes = [...prompts, ...[4, 4, 4, 4, 2, 2, 2, 4].map((size) => Array<number>(size).fill(1))];

const plain = {
  ...{ temperature: 1, topK: 0, topP: 1, minP: 0, seed: 1 },
  ...{ repetitionPenalty: 1, presencePenalty: 0, frequencyPenalty: 0, logitBias: [] },
};
const samplings = [
  { ...plain, temperature: 0 },
  plain,
  { ...plain, topP: 0.7 },
  { ...plain, temperature: 0.7, topK: 20, topP: 0.8 },
  { ...plain, minP: 0.05, repetitionPenalty: 1.5, presencePenalty: 1, logitBias: [[1, 3] as const] },
];

function insist(holds: boolean, fault: string): void {
  if (!holds) throw new NativeError(`${fault} in its self-test`);
}

/** The root mean square of two rows' difference, as a share of the first one's spread. */
function distance(due: Float32Array, got: Float32Array): number {
  const mean = due.reduce((sum, logit) => sum + logit, 0) / due.length;
  let [spread, gap] = [0, 0];
  for (let token = 0; token < due.length; token++) {
    spread += ((due[token] ?? 0) - mean) ** 2;
    gap += ((due[token] ?? 0) - (got[token] ?? 0)) ** 2;
  }
  return Math.sqrt(gap / spread);
}

class Trial {
  private readonly size: number;
  private readonly threads = new Threads(1);
  private readonly samplers: Sampler[];
  private readonly mask: Uint32Array;
  private disagreements = 0;

  constructor(
    private readonly model: Model,
    private readonly paged: Context,
    private readonly stock: Context,
  ) {
    this.size = tokenTable(model).attributes.length;
    this.samplers = samplings.map((settings) => new Sampler(this.size, settings, 0, Int32Array.of(2)));
    for (const sampler of this.samplers) for (let token = 0; token < this.size; token += 97) sampler.see(token, true);
    this.mask = new Uint32Array(Math.ceil(this.size / 32)).fill(0x0f0f_5556);
  }

  /** The largest distance between the two paths' logits. Of each pass's rows one may stray, as when experts nearly tie. */
  run(): number {
    const lengths = [0, 0, 0, 0];
    let [worst, started, next] = [0, false, [] as number[]];
    for (const [pass, counts] of passes.entries()) {
      const ends: number[] = [];
      for (const [slot, count] of counts.entries()) {
        for (let index = 0, position = lengths[slot] ?? 0; index < count; index++, position++) {
          const token = (started ? next[slot] : undefined) ?? (7919 * position + 104_729 * slot) % this.size;
          const isLate = started && slot < next.length;
          this.paged.feed(isLate ? lateToken(slot) : token, slot, position, index === count - 1);
          this.stock.feed(token, slot, position, index === count - 1);
        }
        lengths[slot] = (lengths[slot] ?? 0) + count;
        if (count > 0) ends.push(this.stock.fed - 1);
      }
      this.paged.decode();
      this.stock.decode();
      const rows = ends.map((end) => readLogits(this.paged.logits(end), this.size));
      const gaps = ends.map((end, row) =>
        distance(readLogits(this.stock.logits(end), this.size), rows[row] ?? new Float32Array()),
      );
      insist(gaps.every(Number.isFinite), "the model gave no result");
      worst = Math.max(worst, gaps.sort((a, b) => b - a)[1] ?? 0);
      next = this.pick(pass, ends, rows);
      started = pass >= prompts.length - 1;
      if (pass === 0) lengths[1] = this.reuse(1);
    }
    // One near tie may fall either way.
    insist(this.disagreements <= 1, `its sampler differs from the host's in ${this.disagreements} picks`);
    return worst;
  }

  free(): void {
    for (const sampler of this.samplers) sampler.free();
  }

  /** Empties a slot, which leaves a hole among the cells, and lets it share a prefix. Gives its new length. */
  private reuse(slot: number): number {
    const length = isStateful(this.model) ? 0 : 140;
    for (const context of [this.paged, this.stock]) {
      context.remove(slot, 0);
      if (length > 0) context.share(0, slot, 0, length);
    }
    return length;
  }

  /** Picks from each row on the device and from its copy on the host, and gives the device's tokens. */
  private pick(pass: number, ends: readonly number[], copies: readonly Float32Array[]): number[] {
    const picksFrom = (rows: readonly Handle[]): Pick[] =>
      rows.map((logits, row) => ({
        sampler: this.samplers[(pass + row) % samplings.length] as Sampler,
        ...{ logits, position: pass, alternatives: 3, bansEnds: true },
        mask: row === 1 ? addressOf(this.mask) : undefined,
      }));
    const due = sample(this.threads, picksFrom(copies.map(addressOf)));
    const onDevice = picksFrom(ends.map((end) => this.paged.logits(end)));
    const { picked } = new StartedPicks(this.paged.deviceSampler ?? 0n, onDevice).collect();
    for (const [row, { token, logprobs }] of picked.entries()) {
      const [ours, theirs] = [logprobs, due[row]?.logprobs].map((each) => [each?.logprob, ...(each?.top.flat() ?? [])]);
      const isClose = theirs?.every(
        (value = 0, at) => Math.abs(value - (ours?.[at] ?? Number.NaN)) <= logprobTolerance,
      );
      if (token !== due[row]?.token || !isClose) this.disagreements++;
    }
    return picked.map(({ token }) => token ?? 0);
  }
}

/** Gives what it measured, or throws a NativeError that says what is wrong. */
export function testPagedPath(model: Model): string {
  const made: { free(): void }[] = [];
  const own = <T extends { free(): void }>(thing: T): T => {
    made.unshift(thing);
    return thing;
  };
  try {
    const paged = own(new Context(model, { ...shape, lookup: "paged" }));
    const kernel = paged.testKernel();
    insist(Number.isFinite(kernel), "its kernel gave no result");
    insist(kernel <= kernelTolerance, `its kernel differs from ggml's by ${kernel.toPrecision(2)}`);
    const logits = own(new Trial(model, paged, own(new Context(model, { ...shape, lookup: "mask" })))).run();
    insist(logits <= logitTolerance, `its logits differ from the stock path's by ${logits.toPrecision(2)}`);
    return `its kernel is within ${kernel.toPrecision(2)} of ggml's, and its logits within ${logits.toPrecision(2)}`;
  } finally {
    for (const thing of made) thing.free();
  }
}

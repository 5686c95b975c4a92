// Binds the forward pass of a model that embeds or scores.

import { cString, failure, native, required } from "./library.ts";
import type { Model } from "./model.ts";
import type { Handle } from "./symbols.ts";
import type { Threads } from "./threads.ts";

/** Values of `llama_pooling_type`. `rank` gives a score from the model's classifier. */
export const poolingTypes = { mean: 1, cls: 2, last: 3, rank: 4 } as const;
export type PoolingMode = keyof typeof poolingTypes;

/** Which of an input's final states make its result. */
export type Reading = Exclude<PoolingMode, "rank">;

export const activations = ["tanh", "relu", "gelu", "silu"] as const;
export type Activation = (typeof activations)[number];
const headOperations = ["linear", "norm", ...activations] as const;

/** One step from a pooled state to a result. `tensor` is a name in the GGUF, less `.weight` or `.bias`. */
export interface HeadStep {
  readonly operation: (typeof headOperations)[number];
  readonly tensor?: string;
  readonly epsilon?: number;
}

export interface PoolerShape {
  readonly reads: Reading;
  readonly head: readonly HeadStep[];
  /** Whether an input may span passes, through a cache. Only a decoder that is read at its last token can. */
  readonly streams: boolean;
  /** The most tokens of all the inputs that are under way. */
  readonly cells: number;
  /** The most inputs, and the most tokens, in one pass. */
  readonly slots: number;
  readonly batch: number;
}

/** The tokens from `start` up to `end` of one input. */
export interface Stretch {
  readonly tokens: readonly number[];
  /** Where the second text of a pair begins. */
  readonly secondSegment?: number;
  /** Whether each token has a result of its own. Not for a pooler that streams. */
  readonly perToken?: boolean;
  /** How many tokens at the start are left out of the pooling. */
  readonly unpooled?: number;
  readonly start: number;
  readonly end: number;
  readonly slot: number;
}

/** A model's forward pass, when it ends in a vector or a score. */
export class Pooler {
  private readonly library = native();
  private readonly handle: Handle;
  private readonly context: Handle;
  private readonly width: number;
  private readonly reads: Reading;

  constructor(model: Model, { reads, head, streams, cells, slots, batch }: PoolerShape, threads: Threads) {
    const { library } = this;
    this.reads = reads;
    const handle = library.pl_pooler_new(model.handle, streams, cells, slots, batch);
    this.handle = required(handle, `Cannot make room for inputs of ${cells} tokens`);
    for (const { operation, tensor = "", epsilon = 0 } of head) {
      if (!library.pl_pooler_add_step(handle, headOperations.indexOf(operation), cString(tensor), epsilon)) {
        throw failure(`Cannot use the model's ${tensor} layer`);
      }
    }
    this.context = library.pl_pooler_context(handle);
    this.width = library.pl_pooler_width(handle);
    library.pl_context_use_threads(this.context, library.pl_threads_pool(threads.handle), threads.count);
  }

  /** One pass. Gives a result for each stretch that ends its input, in their order. */
  run(stretches: readonly Stretch[]): Float32Array[] {
    const count = stretches.reduce((sum, { start, end }) => sum + end - start, 0);
    const [tokens, positions, slots] = [new Int32Array(count), new Int32Array(count), new Int32Array(count)];
    const [segments, rows] = [new Int8Array(count), new Int32Array(count).fill(-1)];
    const results: [first: number, end: number][] = [];
    let [at, row] = [0, 0];
    for (const stretch of stretches) {
      const { tokens: input, secondSegment = input.length, perToken, start, end, slot } = stretch;
      const [from, to] = this.pooledRange(stretch);
      for (let position = start; position < end; position++, at++) {
        tokens[at] = input[position] as number;
        positions[at] = position;
        slots[at] = slot;
        segments[at] = Number(position >= secondSegment);
        if (perToken) rows[at] = row + position;
        else if (position >= from && position < to) rows[at] = row;
      }
      if (end < input.length) continue;
      const first = row;
      row += perToken ? input.length : 1;
      results.push([first, row]);
    }
    const { width } = this;
    const out = new Float32Array(Math.max(1, row) * width);
    if (!this.library.pl_pool(this.handle, count, tokens, positions, slots, segments, rows, out)) {
      throw failure(`A forward pass over ${count} tokens failed`);
    }
    return results.map(([first, end]) => out.subarray(first * width, end * width));
  }

  private pooledRange({ tokens: { length }, unpooled = 0 }: Stretch): [from: number, to: number] {
    const from = this.reads === "last" ? length - 1 : Math.min(unpooled, length - 1);
    return [from, this.reads === "mean" ? length : from + 1];
  }

  /** Forgets the input that a slot holds. */
  clear(slot: number): void {
    this.library.pl_slot_remove(this.context, slot, -1, -1);
  }
}

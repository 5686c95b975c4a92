// Binds the forward pass of a model that embeds or scores.

import { failure, native, required } from "./library.ts";
import type { Model } from "./model.ts";
import type { Handle } from "./symbols.ts";
import type { Threads } from "./threads.ts";

/** Values of `llama_pooling_type`. `rank` gives a score from the model's classifier. */
export const poolingTypes = { mean: 1, cls: 2, last: 3, rank: 4 } as const;
export type PoolingMode = keyof typeof poolingTypes;

export interface PoolerShape {
  readonly mode: PoolingMode;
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

  constructor(model: Model, { mode, streams, cells, slots, batch }: PoolerShape, threads: Threads) {
    const { library } = this;
    const type = poolingTypes[mode];
    const handle = library.pl_pooler_new(model.handle, type, streams, cells, slots, batch);
    this.handle = required(handle, `Cannot make room for inputs of ${cells} tokens`);
    this.context = library.pl_pooler_context(handle);
    this.width = library.pl_pooler_width(handle);
    library.pl_context_use_threads(this.context, library.pl_threads_pool(threads.handle), threads.count);
  }

  /** One pass. Gives a result for each stretch that ends its input, in their order. */
  run(stretches: readonly Stretch[]): Float32Array[] {
    const count = stretches.reduce((sum, { start, end }) => sum + end - start, 0);
    const [tokens, positions, slots] = [new Int32Array(count), new Int32Array(count), new Int32Array(count)];
    const [segments, ends] = [new Int8Array(count), new Int8Array(count)];
    let at = 0;
    for (const { tokens: input, secondSegment = input.length, start, end, slot } of stretches) {
      for (let position = start; position < end; position++, at++) {
        tokens[at] = input[position] as number;
        positions[at] = position;
        slots[at] = slot;
        segments[at] = Number(position >= secondSegment);
        ends[at] = Number(position === input.length - 1);
      }
    }
    const { width } = this;
    const out = new Float32Array(stretches.length * width);
    if (!this.library.pl_pool(this.handle, count, tokens, positions, slots, segments, ends, out)) {
      throw failure(`A forward pass over ${count} tokens failed`);
    }
    const ended = stretches.filter((stretch) => stretch.end === stretch.tokens.length);
    return ended.map((_, index) => out.subarray(index * width, (index + 1) * width));
  }

  /** Forgets the input that a slot holds. */
  clear(slot: number): void {
    this.library.pl_slot_remove(this.context, slot, -1, -1);
  }
}

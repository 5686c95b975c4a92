// Guesses with a model's own multi-token prediction head. Its cell for a token is made from that token and from the
// target's hidden row for the one before. So it follows every pass, and its cache mirrors the target's.

import type { Context } from "../../../ffi/context.ts";
import { commonPrefix } from "../kv-cache/common-prefix.ts";
import type { Input } from "../model-runner/model-runner.ts";
import type { Sequence } from "../model-runner/sequence.ts";
import type { Decoder, Guesser, Guessing } from "./guesser.ts";

export class MtpHead implements Guesser {
  /** The target's rows for its last pass. */
  private hidden: Float32Array = new Float32Array();
  /** The row of each sequence's last computed token, and the count of those. */
  private readonly last = new Map<Sequence, { readonly row: Float32Array; readonly computed: number }>();
  private readonly rows: Float32Array;

  constructor(
    private readonly target: Context,
    readonly context: Context,
    readonly vocabularySize: number,
    private readonly width: number,
  ) {
    this.rows = new Float32Array(context.shape.batch * width);
  }

  noteForward(): void {
    this.hidden = this.target.hiddenRows(this.width);
  }

  follow(inputs: readonly Input[]): void {
    for (const { item, offset } of inputs) {
      const { sequence, slot, start, end, draft } = item;
      const kept = end + commonPrefix(draft, sequence.tokens, end);
      const rowOf = (index: number): Float32Array => this.rowIn(this.hidden, offset + index - start);
      // An image's tokens get no cells. Only models under M-RoPE have both, and their positions may skip.
      const isText = (sequence.tiles.from(start)?.start ?? end) > start;
      for (const [at, token] of isText ? sequence.slice(start, kept).entries() : []) {
        const row = at > 0 ? rowOf(start + at - 1) : this.rowBefore(sequence, start);
        if (start + at > 0) this.feed(token, row, { sequence, slot }, start + at, false);
      }
      this.last.set(sequence, { row: rowOf(kept - 1).slice(), computed: kept });
    }
    if (this.context.fed > 0) this.context.decode({ rows: this.rows });
  }

  first(decoders: readonly Decoder[]): Guessing[] {
    for (const decoder of decoders) {
      const { sequence } = decoder;
      const index = sequence.tokens.length - 1;
      this.feed(sequence.tokens[index] ?? 0, this.rowBefore(sequence, index), decoder, index, true);
    }
    return this.run(decoders);
  }

  /** From here on the head reads its own rows. */
  next(guessing: readonly Guessing[], tokens: readonly number[], depth: number): Guessing[] {
    const own = this.context.hiddenRows(this.width);
    for (const [index, each] of guessing.entries()) {
      this.feed(tokens[index] ?? 0, this.rowIn(own, each.row), each, each.sequence.tokens.length - 1 + depth, true);
    }
    return this.run(guessing);
  }

  finish(guessing: readonly Guessing[]): void {
    for (const { sequence, slot } of guessing) {
      this.context.remove(slot, sequence.tiles.positionOf(sequence.tokens.length - 1));
    }
  }

  forget(sequence: Sequence): void {
    this.last.delete(sequence);
  }

  private run(decoders: readonly Decoder[]): Guessing[] {
    this.context.decode({ rows: this.rows });
    return decoders.map((decoder, row) => ({ ...decoder, row }));
  }

  private feed(token: number, row: Float32Array, { sequence, slot }: Decoder, index: number, guesses: boolean): void {
    this.rows.set(row, this.context.fed * this.width);
    this.context.feed(token, slot, sequence.tiles.positionOf(index), guesses);
  }

  private rowIn(rows: Float32Array, index: number): Float32Array {
    return rows.subarray(index * this.width, (index + 1) * this.width);
  }

  /** The prefix cache keeps no rows, so the one cell after a cached prefix is made from zeros. */
  private rowBefore(sequence: Sequence, index: number): Float32Array {
    const last = this.last.get(sequence);
    return last?.computed === index ? last.row : new Float32Array(this.width);
  }
}

// N-gram (prompt lookup) speculative decoding: drafts tokens from the sequence's own earlier text.

import type { Draft } from "./draft.ts";

export interface NgramRange {
  /** The fewest and the most trailing tokens that are compared with earlier text. */
  readonly shortest: number;
  readonly longest: number;
}

const candidates = 8;
const decay = 0.97;

/**
 * Guesses the next tokens from the last place where the same ones came before. It scores its guess for every token,
 * whether or not that was drafted, so it learns each match length's acceptance rate at no cost.
 */
export class NgramDrafter {
  /** For each hash of `shortest` tokens, the last position that follows them; for each position, the one before. */
  private readonly latest = new Map<number, number>();
  private readonly earlier: number[] = [];
  /** The position whose token is the guess, and how many tokens before it match. */
  private source = 0;
  private matched = 0;
  /** Decaying counts of right guesses, by the match length's power of two. */
  private readonly records = new Map<number, { hits: number; tries: number }>();

  constructor(
    private readonly tokens: readonly number[],
    private readonly range: NgramRange,
  ) {}

  /** Call after each generated token has been appended. */
  advance(): void {
    if (this.matched > 0) {
      const hit = this.tokens[this.source] === this.tokens.at(-1);
      const { hits, tries } = this.records.get(Math.clz32(this.matched)) ?? { hits: 0, tries: 0 };
      this.records.set(Math.clz32(this.matched), { hits: hits * decay + (hit ? 1 : 0), tries: tries * decay + 1 });
      this.matched = hit ? Math.min(this.matched + 1, this.range.longest) : 0;
      this.source++;
    }
    if (this.matched < this.range.longest) this.search();
  }

  /** The guesses whose chance of being reached and accepted is at least `odds`. */
  draft(limit: number, odds: number): Draft {
    const draft: number[] = [];
    let [chance, expected] = [1, 0];
    while (this.matched > 0 && draft.length < limit) {
      chance *= this.acceptanceRate(Math.min(this.matched + draft.length, this.range.longest));
      // A match that reaches the end of the text is a repeating loop, so it continues from the draft itself.
      const position = this.source + draft.length;
      const token = this.tokens[position] ?? draft[position - this.tokens.length] ?? 0;
      // A negative one stands for a part of an image.
      if (chance < odds || token < 0) break;
      expected += chance;
      draft.push(token);
    }
    return { tokens: draft, expected };
  }

  private acceptanceRate(length: number): number {
    const { hits = 0, tries = 0 } = this.records.get(Math.clz32(length)) ?? {};
    // Before there is a record, a match of 2 tokens is right a third of the time, and one of 32 nearly always.
    const prior = Math.max(0.2, 1 - 1.3 / length);
    return (hits + 2 * prior) / (tries + 2);
  }

  private search(): void {
    const { tokens, earlier } = this;
    while (earlier.length < tokens.length) {
      const key = this.hash(earlier.length);
      earlier.push(this.latest.get(key) ?? 0);
      this.latest.set(key, earlier.length - 1);
    }
    let position = this.latest.get(this.hash(tokens.length)) ?? 0;
    for (let tried = 0; tried < candidates && position > 0; tried++, position = earlier[position] ?? 0) {
      const most = Math.min(position, this.range.longest);
      let length = 0;
      while (length < most && tokens[position - 1 - length] === tokens[tokens.length - 1 - length]) length++;
      if (length >= this.range.shortest && length > this.matched) [this.source, this.matched] = [position, length];
    }
  }

  private hash(end: number): number {
    let hash = 0;
    for (let at = Math.max(0, end - this.range.shortest); at < end; at++) {
      hash = (Math.imul(hash, 0x9e3779b1) + (this.tokens[at] ?? 0)) >> 1;
    }
    return hash;
  }
}

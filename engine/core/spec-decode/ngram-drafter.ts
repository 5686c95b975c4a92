import type { Draft } from "./draft.ts";

export interface Lookup {
  /** The fewest and the most trailing tokens that are compared with earlier text. */
  readonly shortest: number;
  readonly longest: number;
}

const candidates = 8;
const memory = 0.97;

/**
 * Guesses the next tokens from the last place where the same ones came before. It scores its guess for every token,
 * whether or not that was drafted, so it learns for free how far a match of each length can be trusted here.
 */
export class Drafter {
  /** For each hash of `shortest` tokens, the last position that follows them; for each position, the one before. */
  private readonly latest = new Map<number, number>();
  private readonly earlier: number[] = [];
  /** The position whose token is the guess, and how many tokens before it match. */
  private source = 0;
  private matched = 0;
  /** By the match length's power of two. */
  private readonly records = new Map<number, { hits: number; tries: number }>();

  constructor(
    private readonly tokens: readonly number[],
    private readonly lookup: Lookup,
  ) {}

  /** Call after each generated token has been appended. */
  advance(): void {
    if (this.matched > 0) {
      const hit = this.tokens[this.source] === this.tokens.at(-1);
      const { hits, tries } = this.records.get(Math.clz32(this.matched)) ?? { hits: 0, tries: 0 };
      this.records.set(Math.clz32(this.matched), { hits: hits * memory + (hit ? 1 : 0), tries: tries * memory + 1 });
      this.matched = hit ? Math.min(this.matched + 1, this.lookup.longest) : 0;
      this.source++;
    }
    if (this.matched < this.lookup.longest) this.search();
  }

  /** The guesses whose chance of being reached and kept is at least `odds`. */
  draft(limit: number, odds: number): Draft {
    const draft: number[] = [];
    let [chance, expected] = [1, 0];
    while (this.matched > 0 && draft.length < limit) {
      chance *= this.trust(Math.min(this.matched + draft.length, this.lookup.longest));
      if (chance < odds) break;
      expected += chance;
      // A source that runs into the end of the text is a loop, and goes on into the draft itself.
      const position = this.source + draft.length;
      draft.push(this.tokens[position] ?? draft[position - this.tokens.length] ?? 0);
    }
    return { tokens: draft, expected };
  }

  private trust(length: number): number {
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
      const most = Math.min(position, this.lookup.longest);
      let length = 0;
      while (length < most && tokens[position - 1 - length] === tokens[tokens.length - 1 - length]) length++;
      if (length >= this.lookup.shortest && length > this.matched) [this.source, this.matched] = [position, length];
    }
  }

  private hash(end: number): number {
    let hash = 0;
    for (let at = Math.max(0, end - this.lookup.shortest); at < end; at++) {
      hash = (Math.imul(hash, 0x9e3779b1) + (this.tokens[at] ?? 0)) >> 1;
    }
    return hash;
  }
}

// Keeps a sequence to its allowed tokens and away from its banned phrases, as a mask for the sampler.

import type { TokenRules } from "../../protocol/job.ts";

const set = (mask: Uint32Array, token: number): void => {
  mask[token >>> 5] = (mask[token >>> 5] as number) | (1 << (token & 31));
};
const clear = (mask: Uint32Array, token: number): void => {
  mask[token >>> 5] = (mask[token >>> 5] as number) & ~(1 << (token & 31));
};
const isEmpty = (mask: Uint32Array): boolean => mask.every((word) => word === 0);

export class TokenFilter {
  private readonly allowed: Uint32Array;
  private readonly bits: Uint32Array;
  /** By the token before their last, which is undefined for those of one token. */
  private readonly phrases: Map<number | undefined, (readonly number[])[]>;

  constructor(vocabularySize: number, { allowed, banned = [] }: TokenRules) {
    this.allowed = new Uint32Array(Math.ceil(vocabularySize / 32));
    this.bits = new Uint32Array(this.allowed.length);
    for (const token of allowed ?? Array(vocabularySize).keys()) set(this.allowed, token);
    this.phrases = Map.groupBy(banned, (phrase) => phrase.at(-2));
  }

  /**
   * The mask after `tokens`, of which those from `start` on were generated. It is valid until the next call.
   * Where no token would be left, the phrases give way, and then the allowed tokens. A grammar never does.
   */
  mask(tokens: readonly number[], start: number, grammar?: Uint32Array): Uint32Array {
    const { bits } = this;
    this.allow(grammar);
    if (grammar && isEmpty(bits)) bits.set(grammar);
    const removed: number[] = [];
    for (const phrase of [...(this.phrases.get(undefined) ?? []), ...(this.phrases.get(tokens.at(-1) ?? -1) ?? [])]) {
      const [from, last] = [tokens.length - (phrase.length - 1), phrase.at(-1) as number];
      if (from < start || !phrase.every((token, index) => (tokens[from + index] ?? token) === token)) continue;
      if ((bits[last >>> 5] as number) & (1 << (last & 31))) removed.push(last);
      clear(bits, last);
    }
    if (isEmpty(bits)) for (const token of removed) set(bits, token);
    return bits;
  }

  private allow(grammar: Uint32Array | undefined): void {
    const { bits, allowed } = this;
    if (grammar === undefined) bits.set(allowed);
    else
      for (let word = 0; word < bits.length; word++) bits[word] = (allowed[word] as number) & (grammar[word] as number);
  }
}

// A model's guesses at one sequence's next tokens, and its record on that sequence.

import type { Draft } from "./draft.ts";

const decay = 0.95;
/** Before there is a record, it is taken to be this long, and to have this acceptance rate. */
const prior = { tries: 4, rate: 0.75 };
/** The tokens after which a sequence on which guessing does not pay is tried again. They double each time. */
const retry = { first: 16, most: 256 };

/** A model that gives its likeliest token a small probability is still right more often than that. */
const usualChance = (probability: number): number => 0.97 * probability ** 0.6;

/** Each guess is scored against the token that comes, whether or not it was sent as a draft. */
export class Guesses {
  private pending: { readonly token: number; readonly usual: number }[] = [];
  private record = { hits: 0, tries: 0, usual: 0 };
  private sinceGuess = 0;
  private retryAfter = retry.first;

  /** The chance that a guess is right, given that those before it are. */
  get rate(): number {
    return (this.record.hits + prior.tries * prior.rate) / (this.record.tries + prior.tries);
  }

  /** Whether its record is so old that it should be tested again. */
  get isStale(): boolean {
    return this.sinceGuess >= this.retryAfter;
  }

  /** The chance that all of its guesses are right. */
  get chance(): number {
    return this.pending.reduce((chance, { usual }) => chance * this.corrected(usual), 1);
  }

  begin(): void {
    this.retryAfter = this.isStale ? Math.min(retry.most, 2 * this.retryAfter) : retry.first;
    [this.pending, this.sinceGuess] = [[], 0];
  }

  add(token: number, probability: number): void {
    this.pending.push({ token, usual: usualChance(probability) });
  }

  see(token: number): void {
    this.sinceGuess++;
    const guess = this.pending.shift();
    if (guess === undefined) return;
    const { hits, tries, usual } = this.record;
    const hit = guess.token === token;
    this.record = { hits: hits * decay + Number(hit), tries: tries * decay + 1, usual: usual * decay + guess.usual };
    if (!hit) this.pending = [];
  }

  /** The guesses whose chance of being reached and accepted is at least `odds`. */
  draft(limit: number, odds: number): Draft {
    const tokens: number[] = [];
    let [chance, expected] = [1, 0];
    for (const { token, usual } of this.pending.slice(0, Math.max(0, limit))) {
      chance *= this.corrected(usual);
      if (chance < odds) break;
      expected += chance;
      tokens.push(token);
    }
    return { tokens, expected };
  }

  private corrected(usual: number): number {
    return Math.min(0.99, (usual * (this.record.hits + prior.tries)) / (this.record.usual + prior.tries));
  }
}

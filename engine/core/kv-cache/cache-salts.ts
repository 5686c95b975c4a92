// Keeps requests with different values of `cache_salt` apart in the prefix cache.

import { boundedMemo } from "../../bounded-memo.ts";

const mostKept = 10_000;

/**
 * The prefix cache sees a salted prompt's first token as an alias that is unique to the salt and that token. Every
 * prefix starts with the first token, so none matches across salts. The model is still fed the real token.
 */
export class CacheSalts {
  private readonly aliases = boundedMemo<number>(mostKept, () => 1);
  private last = 0;

  /** Negative, so no token equals it. An evicted alias is never reused. */
  alias(salt: string, firstToken: number | undefined): number {
    return this.aliases(`${firstToken} ${salt}`, () => --this.last);
  }
}

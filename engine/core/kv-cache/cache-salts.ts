import { Recent } from "../../bounded-memo.ts";

const mostKept = 10_000;

/**
 * Keeps the prefixes of different cache salts apart. Every prefix starts with the first token, so a sequence that
 * stands an alias of its salt's own in that token's place can match nobody else's.
 */
export class Tenants {
  private readonly aliases = new Recent<number>(mostKept, () => 1);
  private last = 0;

  /** Negative, so no token equals it. One that is forgotten is never given out again. */
  alias(salt: string, firstToken: number | undefined): number {
    return this.aliases.get(`${firstToken} ${salt}`, () => --this.last);
  }
}

import { Recent } from "../../recent.ts";

/** About ten thousand salts. */
const keptCharacters = 1_000_000;

/**
 * Keeps the prefixes of different cache salts apart. Every prefix starts with the first token, so a sequence that
 * stands an alias of its salt's own in that token's place can match nobody else's.
 */
export class Tenants {
  private readonly aliases = new Recent<number>(keptCharacters, () => 64);
  private last = 0;

  /** Negative, so no token equals it. One that is forgotten is never given out again. */
  alias(salt: string, firstToken: number | undefined): number {
    return this.aliases.get(`${firstToken} ${salt}`, () => --this.last);
  }
}

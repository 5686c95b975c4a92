const mostKept = 10_000;

/**
 * Keeps the prefixes of different cache salts apart. Every prefix starts with the first token, so a sequence that
 * stands an alias of its salt's own in that token's place can match nobody else's.
 */
export class Tenants {
  /** In order of last use. */
  private readonly aliases = new Map<string, number>();
  private last = 0;

  /** Negative, so no token equals it. One that is forgotten is never given out again. */
  alias(salt: string, firstToken: number | undefined): number {
    const key = `${firstToken} ${salt}`;
    const alias = this.aliases.get(key) ?? --this.last;
    this.aliases.delete(key);
    this.aliases.set(key, alias);
    const [oldest = key] = this.aliases.keys();
    if (this.aliases.size > mostKept) this.aliases.delete(oldest);
    return alias;
  }
}

/** Remembers the tokens of recent runs of text, so that a conversation's next turn tokenises only what is new. */
export class TextCache {
  /** In order of last use. */
  private readonly runs = new Map<string, Int32Array>();
  private characters = 0;

  constructor(
    private readonly tokenise: (text: string) => Int32Array,
    private readonly capacity: number,
  ) {}

  tokens(text: string): Int32Array {
    const known = this.runs.get(text);
    if (known !== undefined) this.forget(text);
    const tokens = known ?? this.tokenise(text);
    if (weight(text) > this.capacity) return tokens;
    // A slice would keep alive the whole prompt that it was cut from.
    this.runs.set(structuredClone(text), tokens);
    this.characters += weight(text);
    for (const oldest of this.runs.keys()) {
      if (this.characters <= this.capacity) break;
      this.forget(oldest);
    }
    return tokens;
  }

  private forget(text: string): void {
    this.runs.delete(text);
    this.characters -= weight(text);
  }
}

/** An entry costs about as much as 64 characters by itself. */
function weight(text: string): number {
  return text.length + 64;
}

/** Keeps the most recently used results, up to a total size. */
export class Recent<Value> {
  /** In order of last use. */
  readonly #entries = new Map<string, { readonly key: string; readonly value: Value; readonly size: number }>();
  #size = 0;

  constructor(
    private readonly capacity: number,
    private readonly sizeOf: (key: string, value: Value) => number,
  ) {}

  get(key: string, make: () => Value): Value {
    const known = this.#entries.get(key);
    if (known !== undefined) {
      this.#entries.delete(key);
      this.#entries.set(known.key, known);
      return known.value;
    }
    const value = make();
    const size = this.sizeOf(key, value);
    if (size > this.capacity) return value;
    // A slice would keep alive the whole text that it was cut from.
    const entry = { key: structuredClone(key), value, size };
    this.#entries.set(entry.key, entry);
    this.#size += size;
    for (const oldest of this.#entries.values()) {
      if (this.#size <= this.capacity) break;
      this.#entries.delete(oldest.key);
      this.#size -= oldest.size;
    }
    return value;
  }
}

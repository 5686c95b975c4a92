/** Keeps the most recently used results, up to a total size. A key's length counts too. */
export class Recent<Value> {
  /** In order of last use. */
  readonly #entries = new Map<string, Value>();
  #size = 0;

  constructor(
    private readonly capacity: number,
    private readonly sizeOf: (value: Value) => number,
  ) {}

  get(key: string, make: () => Value): Value {
    const value = this.#entries.get(key) ?? make();
    if (!this.#entries.delete(key)) this.#size += key.length + this.sizeOf(value);
    this.#entries.set(key, value);
    for (const [oldKey, oldValue] of this.#entries) {
      if (this.#size <= this.capacity) break;
      this.#entries.delete(oldKey);
      this.#size -= oldKey.length + this.sizeOf(oldValue);
    }
    return value;
  }
}

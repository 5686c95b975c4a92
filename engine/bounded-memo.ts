// Memoises results by a text key, up to a total size. The least recently used is evicted first.

import { LRUCache } from "lru-cache";

/** Gives the value for `key`, and calls `make` only if it is not held. */
export type Memo<Value> = (key: string, make: () => Value) => Value;

/** `sizeOf` must give a positive integer. A result that is larger than `maxSize` is not kept. */
export function boundedMemo<Value extends NonNullable<unknown>>(
  maxSize: number,
  sizeOf: (key: string, value: Value) => number,
): Memo<Value> {
  const cache = new LRUCache<string, Value>({ maxSize, sizeCalculation: (value, key) => sizeOf(key, value) });
  return (key, make) => {
    const known = cache.get(key);
    if (known !== undefined) return known;
    const value = make();
    // A key that is a slice would keep alive the whole text that it was cut from.
    cache.set(structuredClone(key), value);
    return value;
  };
}

// Searches for the largest KV cache, and the least offloading to the CPU, that fit in memory.

/** The bytes that each device would have left with a cache of this many cells. Negative where it would not fit. */
export type Measure = (cells: number) => readonly number[];

/** libllama rounds the cache up to a multiple of this. */
export const cellStep = 256;

export function roundCells(cells: number): number {
  return Math.ceil(cells / cellStep) * cellStep;
}

export function fits(spare: readonly number[]): boolean {
  return spare.every((bytes) => bytes >= 0);
}

/** The largest cache from `least` to `most` cells that fits, or undefined if not even the least does. */
export function largestCache(measure: Measure, least: number, most: number): number | undefined {
  let atMost = measure(most);
  if (fits(atMost)) return most;
  const atLeast = least < most ? measure(least) : atMost;
  if (!fits(atLeast)) return undefined;
  // Memory is close to linear in the cells, so the first guess is nearly always right.
  for (let cells = most; ; ) {
    const shares = atLeast.map((spare, device) => {
      const end = atMost[device] ?? 0;
      return end >= 0 ? 1 : Number.isFinite(end) ? spare / (spare - end) : 0.5;
    });
    cells = least + Math.floor(((cells - least) * Math.min(...shares) * 0.98) / cellStep) * cellStep;
    if (cells === least) return least;
    atMost = measure(cells);
    if (fits(atMost)) return cells;
  }
}

/** The lowest of the levels from 1 to `last` that passes, given that every level above one that passes does too. */
export function lowestLevel(last: number, passes: (level: number) => boolean): number | undefined {
  let [low, high] = [1, last + 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low <= last ? low : undefined;
}

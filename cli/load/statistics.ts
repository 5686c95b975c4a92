// Means and percentiles, as NumPy gives them.

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** The time from each moment to the next. */
export const gaps = (times: readonly number[]): number[] => times.slice(1).map((time, at) => time - (times[at] ?? 0));

export interface Spread {
  readonly mean: number;
  readonly std: number;
  /** Interpolates between the two nearest values. */
  percentile(percent: number): number;
}

export function spreadOf(values: readonly number[]): Spread | undefined {
  if (values.length === 0) return undefined;
  const sorted = Float64Array.from(values).sort();
  const mean = sum(values) / values.length;
  return {
    mean,
    std: Math.sqrt(sum(values.map((value) => (value - mean) ** 2)) / values.length),
    percentile(percent) {
      const rank = (percent / 100) * (sorted.length - 1);
      const [below = 0, above = 0] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
      return below + (above - below) * (rank % 1);
    },
  };
}

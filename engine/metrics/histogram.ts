// A histogram with fixed buckets, as Prometheus has them.

export class Histogram {
  /** One for each bound, and then one for what is above them all. */
  readonly counts: number[];
  sum = 0;

  /** `bounds` ascend, and each is the largest value of its bucket. */
  constructor(readonly bounds: readonly number[]) {
    this.counts = new Array(bounds.length + 1).fill(0);
  }

  observe(value: number, times = 1): void {
    const within = this.bounds.findIndex((bound) => value <= bound);
    const bucket = within < 0 ? this.bounds.length : within;
    this.counts[bucket] = (this.counts[bucket] ?? 0) + times;
    this.sum += value * times;
  }
}

// A histogram with fixed buckets, and a summary with no quantiles, as Prometheus has them.

import { bucketOf } from "../protocol/stats.ts";

export class Summary {
  count = 0;
  sum = 0;

  observe(value: number): void {
    this.count++;
    this.sum += value;
  }
}

export class Histogram {
  /** One for each bound, and then one for what is above them all. */
  readonly counts: number[];
  sum = 0;

  /** `bounds` ascend, and each is the largest value of its bucket. */
  constructor(readonly bounds: readonly number[]) {
    this.counts = new Array(bounds.length + 1).fill(0);
  }

  observe(value: number, times = 1): void {
    const bucket = bucketOf(this.bounds, value);
    this.counts[bucket] = (this.counts[bucket] ?? 0) + times;
    this.sum += value * times;
  }
}

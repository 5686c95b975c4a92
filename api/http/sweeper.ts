// Collects garbage when the process nears its share of memory. A runtime's own collector waits for the heap to double.

import { collectGarbage } from "./listen.ts";

/** Resident memory is looked at once for this much garbage. */
const LOOK_BYTES = 4 * 2 ** 20;
/** What is live must not cause one collection after another. */
const GROWTH_BYTES = 24 * 2 ** 20;

export class Sweeper {
  private unseen = 0;
  /** The least resident memory since the last collection. */
  private settled = 0;

  /** Below `threshold` bytes of resident memory it does nothing. */
  constructor(private readonly threshold: number) {}

  /** Notes about how much garbage some work has made. */
  note(bytes: number): void {
    this.unseen += bytes;
    if (this.unseen < LOOK_BYTES) return;
    this.unseen = 0;
    const resident = process.memoryUsage.rss();
    this.settled = Math.min(this.settled, resident);
    if (resident < Math.max(this.threshold, this.settled + GROWTH_BYTES)) return;
    collectGarbage();
    this.settled = process.memoryUsage.rss();
  }
}

// Keeps count of the host memory that engines have been promised. A cache takes its part only as it fills.

import { enginesBudget } from "./host-memory.ts";

export class MemoryLedger {
  private whole: number | undefined;
  private promised = 0;

  constructor(private readonly budgetNow: () => number = enginesBudget) {}

  /** What more engines may take: no more than is free, and nothing that another may yet grow into. */
  get left(): number {
    const now = this.budgetNow();
    if (this.promised === 0) this.whole = now;
    return Math.max(0, Math.min(now, (this.whole ?? now) - this.promised));
  }

  /** The function that it gives takes the promise back. */
  promise(bytes: number): () => void {
    const whole = Math.ceil(bytes);
    this.promised += whole;
    return () => {
      this.promised -= whole;
    };
  }
}

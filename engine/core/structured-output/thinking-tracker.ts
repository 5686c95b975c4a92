// Enforces a thinking budget: counts reasoning tokens, and supplies those that close the thought.

import type { ThinkingBudget } from "../../protocol/job.ts";

export class ThinkingTracker {
  private phase: "before" | "inside" | "after";
  private spent = 0;
  /** How many of the closing tokens have been written. */
  private closed = 0;
  private readonly recent: number[] = [];

  constructor(private readonly budget: ThinkingBudget) {
    this.phase = budget.opener.length === 0 ? "inside" : "before";
  }

  /** The tokens that must come next. */
  get due(): readonly number[] {
    return this.phase === "inside" && this.spent >= this.budget.tokens ? this.budget.closing.slice(this.closed) : [];
  }

  see(token: number): void {
    const { opener, closer, closing } = this.budget;
    const isClosing = this.due[0] === token;
    this.recent.push(token);
    if (this.recent.length > Math.max(opener.length, closer.length)) this.recent.shift();
    if (this.phase === "before" && this.endsWith(opener)) this.phase = "inside";
    else if (this.phase === "inside") {
      this.spent++;
      this.closed = isClosing ? this.closed + 1 : 0;
      if (isClosing ? this.closed === closing.length : this.endsWith(closer)) this.phase = "after";
    }
  }

  private endsWith(tokens: readonly number[]): boolean {
    return tokens.every((token, index) => this.recent.at(index - tokens.length) === token);
  }
}

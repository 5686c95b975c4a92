// Times the phases of each step, for PLUMBLINE_LOG=steps.

/** `between` is the event loop's turn, in which messages are read. */
export type Phase = "between" | "plan" | "forward" | "pick" | "report" | "images";

/** Covers the steps from when the engine becomes busy until it is idle again. */
export class Profile {
  private readonly spent = { between: 0, plan: 0, forward: 0, pick: 0, report: 0, images: 0 };
  private last = performance.now();
  private steps = 0;
  private tokens = 0;

  /** Ends a phase. */
  lap(phase: Phase): void {
    const began = this.last;
    this.last = performance.now();
    this.spent[phase] += this.last - began;
  }

  count(tokens: number): void {
    this.steps++;
    this.tokens += tokens;
  }

  toString(): string {
    const phases = Object.entries(this.spent).map(([phase, milliseconds]) => `${phase}=${milliseconds.toFixed(1)}`);
    return `steps=${this.steps} tokens=${this.tokens} ms: ${phases.join(" ")}`;
  }
}

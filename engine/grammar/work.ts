// Bounds the work of compiling one request's constraints.

import { ConstraintError, complaintOf } from "./constraint-error.ts";
import { type CheckGrammar, Lark, literal } from "./lark.ts";
import { LIMITS } from "./limits.ts";
import { patternTerminal } from "./regex/pattern.ts";

/** The patterns and number ranges of a request are too many, or too slow to compile. */
export class TooManyChecks extends ConstraintError {}

/** An ordinary pattern compiles in a millisecond or two. */
const SLOW_MILLISECONDS = 25;

/** Counts the work done for one request's schemas against the limits. */
export class WorkBudget {
  #steps = 0;
  #slowChecks = 0;
  readonly #verdicts = new Map<string, string | undefined>();

  constructor(private readonly checkGrammar: CheckGrammar) {}

  spend(steps: number): void {
    this.#steps += steps;
    if (this.#steps <= LIMITS.steps) return;
    throw new ConstraintError(
      `the schemas are too complex: with "$ref", "anyOf" and "allOf" multiplied out, they pass the limit of ${LIMITS.steps} parts`,
    );
  }

  /** Why llguidance can write nothing for a small part of a grammar, if it cannot. */
  complaint(build: (lark: Lark) => string): string | undefined {
    const lark = new Lark();
    const grammar = lark.finish(build(lark));
    if (!this.#verdicts.has(grammar)) {
      if (this.#verdicts.size >= LIMITS.checks || this.#slowChecks >= LIMITS.slowChecks) {
        const limit = `${LIMITS.checks} different ones, of which ${LIMITS.slowChecks} may be slow to compile`;
        throw new TooManyChecks(`there are too many of "pattern", "format" and number ranges: the limit is ${limit}`);
      }
      const start = performance.now();
      const message = this.checkGrammar(grammar);
      if (performance.now() - start > SLOW_MILLISECONDS) this.#slowChecks++;
      this.#verdicts.set(grammar, message && complaintOf(message));
    }
    return this.#verdicts.get(grammar);
  }

  /** Tests a pattern by llguidance, whose time is linear. A client's pattern could keep a RegExp busy for ever. */
  readonly matches = (pattern: string, text: string): boolean =>
    this.complaint((lark) => lark.terminal(`(${literal(text)} & ${patternTerminal(pattern, "raw")}) "."`)) ===
    undefined;
}

// Bounds the work of compiling one request's constraints.

import { ConstraintError, complaintOf } from "./constraint-error.ts";
import { type CheckGrammar, Lark, literal, sequence } from "./lark.ts";
import { LIMITS } from "./limits.ts";
import { patternTerminal } from "./regex/pattern.ts";

/** The patterns and number ranges of a request are too many, or too costly to compile. */
export class TooManyChecks extends ConstraintError {}

/** llguidance's words for running out of fuel, its count of the work done on regular expressions. */
const OUT_OF_FUEL = /fuel|too big|too many (?:expressions|states)/;
/** llguidance does not say how much fuel a check took. So this many at a time must also fit in the fuel of one. */
const CHECKS_PER_BATCH = 16;

type Build = (lark: Lark) => string;

/** Counts the work done for one request's schemas against the limits. It never reads a clock, so load changes no grammar. */
export class WorkBudget {
  #steps = 0;
  #failedChecks = 0;
  #spare: WorkBudget | undefined;
  #batch: Build[] = [];
  readonly #verdicts = new Map<string, string | undefined>();

  constructor(private readonly checkGrammar: CheckGrammar) {}

  get isSpent(): boolean {
    return this.#steps > LIMITS.steps;
  }

  /** A second budget, for work that a request can do without. */
  get spare(): WorkBudget {
    this.#spare ??= new WorkBudget(this.checkGrammar);
    return this.#spare;
  }

  spend(steps: number): void {
    this.#steps += steps;
    if (!this.isSpent) return;
    throw new ConstraintError(
      `the schemas are too complex: with "$ref", "anyOf" and "allOf" multiplied out, they pass the limit of ${LIMITS.steps} parts`,
    );
  }

  /** Why llguidance can write nothing for a small part of a grammar, if it cannot. */
  complaint(build: Build): string | undefined {
    const lark = new Lark();
    const grammar = lark.finish(build(lark));
    if (!this.#verdicts.has(grammar)) {
      this.#checkRoom();
      const message = this.checkGrammar(grammar);
      if (OUT_OF_FUEL.test(message ?? "")) this.#failedChecks++;
      else this.#batch.push(build);
      this.#verdicts.set(grammar, message && complaintOf(message));
    }
    return this.#verdicts.get(grammar);
  }

  /** The same for the body of a terminal. */
  complaintAbout(body: string): string | undefined {
    return this.complaint((lark) => lark.terminal(sequence(body, '"."')));
  }

  #checkRoom(): void {
    if (this.#batch.length >= CHECKS_PER_BATCH) {
      const lark = new Lark();
      const all = this.#batch.splice(0).map((build) => sequence('"."', build(lark)));
      if (OUT_OF_FUEL.test(this.checkGrammar(lark.finish(['"."', ...all].join(" | "))) ?? ""))
        this.#failedChecks = Infinity;
    }
    if (this.#verdicts.size < LIMITS.checks && this.#failedChecks < LIMITS.failedChecks) return;
    const limit =
      this.#verdicts.size < LIMITS.checks
        ? "together they are too costly to compile"
        : `the limit is ${LIMITS.checks} different ones`;
    throw new TooManyChecks(`there are too many of "pattern", "format" and number ranges: ${limit}`);
  }

  /** Tests a pattern by llguidance, whose time is linear. A client's pattern could keep a RegExp busy for ever. */
  readonly matches = (pattern: string, text: string): boolean =>
    this.complaint((lark) => lark.terminal(`(${literal(text)} & ${patternTerminal(pattern, "raw")}) "."`)) ===
    undefined;
}

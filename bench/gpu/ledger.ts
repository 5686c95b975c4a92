// Keeps each of the GPU check's measurements as soon as it is made, so that the check can stop and go on later.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export type Outcome<T> = { readonly value: T } | { readonly error: string };

export class Ledger {
  /** How many measurements were left for the next time. */
  left = 0;
  private readonly file: string;
  private readonly entries: Record<string, Outcome<unknown>>;

  /** It starts no measurement after `deadline`. With `retry` it makes those that failed again. */
  constructor(
    folder: string,
    private readonly deadline: number,
    private readonly retry: boolean,
  ) {
    mkdirSync(folder, { recursive: true });
    this.file = join(folder, "results.json");
    this.entries = existsSync(this.file) ? JSON.parse(readFileSync(this.file, "utf8")) : {};
  }

  /** Undefined if there was no time for it. */
  async once<T>(key: string, measure: () => T | Promise<T>): Promise<Outcome<T> | undefined> {
    const known = this.entries[key] as Outcome<T> | undefined;
    if (known !== undefined && !(this.retry && "error" in known)) return known;
    if (Date.now() > this.deadline) return void this.left++;
    console.error(`Measuring ${key}`);
    let outcome: Outcome<T>;
    try {
      outcome = { value: await measure() };
    } catch (error) {
      outcome = { error: (error as Error).message.slice(-2000) };
      console.error(outcome.error);
    }
    this.entries[key] = outcome;
    writeFileSync(`${this.file}.part`, JSON.stringify(this.entries, null, 1));
    renameSync(`${this.file}.part`, this.file);
    return outcome;
  }
}

export function resultOf<T>(outcome: Outcome<T> | undefined): T | undefined {
  return outcome !== undefined && "value" in outcome ? outcome.value : undefined;
}

/** A report's words for an outcome. */
export function describe<T>(outcome: Outcome<T> | undefined, words: (value: T) => string): string {
  if (outcome === undefined) return "not run";
  if ("value" in outcome) return words(outcome.value);
  process.exitCode = 1;
  return `FAILED: ${outcome.error.trim().split("\n").at(-1)}`;
}

// Tells a hung engine process from a slow one, by its messages and its processor time.

import { readFileSync } from "node:fs";

/** For how many seconds an engine may be silent: while it uses no processor time, and in any case. */
export interface Patience {
  readonly still: number;
  readonly silent: number;
}

/** An engine reports twice a second between steps, but one step of a large model on a CPU can take minutes. */
export const whileRunning: Patience = { still: 10, silent: 300 };

/** A first load is watched only if it tries the paged path, in which a kernel might never end. */
export const whileTrying: Patience = { still: Number.POSITIVE_INFINITY, silent: 900 };

/** A load is silent throughout. The limits double after each hang, so that a very slow disk gets there in the end. */
export function whileReloading(firstLoadSeconds: number, hangs: number): Patience {
  const silent = Math.max(whileRunning.silent, 4 * firstLoadSeconds);
  return { still: whileRunning.still * 2 ** hangs, silent: silent * 2 ** hangs };
}

/** The processor time of a process or of its main thread, or undefined while it waits for a disk or is gone. */
export function workDone(pid: number | undefined, of: "process" | "main thread"): number | undefined {
  try {
    const path = of === "process" ? `/proc/${pid}/stat` : `/proc/${pid}/task/${pid}/stat`;
    const fields = readFileSync(path, "utf8").split(") ").at(-1)?.split(" ") ?? [];
    return fields[0] === "D" ? undefined : Number(fields[11]) + Number(fields[12]);
  } catch {
    return undefined;
  }
}

/** An engine has hung if it is silent and uses no processor time, or is silent for longer than any step takes. */
export class Watchdog {
  private silent = 0;
  private still = 0;
  private work: number | undefined;

  constructor(private readonly patience = whileRunning) {}

  heard(): void {
    this.silent = this.still = 0;
  }

  /** Call once a second. */
  isHung(work: number | undefined): boolean {
    this.still = work !== undefined && work === this.work ? this.still + 1 : 0;
    this.work = work;
    return this.still >= this.patience.still || ++this.silent >= this.patience.silent;
  }
}

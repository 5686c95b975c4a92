// Tells a hung engine process from a slow one, by its messages and its processor time.

import { readFileSync } from "node:fs";

/** An engine reports twice a second between steps, but one step of a large model on a CPU can take minutes. */
const mostStillSeconds = 10;
const mostSilentSeconds = 300;

/** The processor time of a process's main thread, or undefined while it waits for a disk or is gone. */
export function workDone(pid: number | undefined): number | undefined {
  try {
    const fields = readFileSync(`/proc/${pid}/task/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ") ?? [];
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

  heard(): void {
    this.silent = this.still = 0;
  }

  /** Call once a second. */
  isHung(work: number | undefined): boolean {
    this.still = work !== undefined && work === this.work ? this.still + 1 : 0;
    this.work = work;
    return this.still >= mostStillSeconds || ++this.silent >= mostSilentSeconds;
  }
}

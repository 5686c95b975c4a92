// The signals that ask the process to stop, and a clean-up that runs before one of them ends it.

import { readFileSync } from "node:fs";
import { constants } from "node:os";

/** SIGHUP is the lowest bit of the mask. */
const isUnderNohup = /^SigIgn:\s*\w*[13579bdf]$/m.test(readFileSync("/proc/self/status", "utf8"));

/** A handler for SIGHUP would undo `nohup`. */
export const STOP_SIGNALS: readonly NodeJS.Signals[] = [
  "SIGINT",
  "SIGTERM",
  ...(isUnderNohup ? [] : ["SIGHUP" as const]),
];

/** Exits with the status that a shell gives to a process which the signal has killed. */
export function exitFor(signal: NodeJS.Signals): never {
  process.exit(128 + constants.signals[signal]);
}

/** Until it is disposed of, a signal that would end the process runs `cleanUp` first. */
export function onInterrupt(cleanUp: () => void): Disposable {
  const handlers = STOP_SIGNALS.map((signal) => {
    const handle = (): void => {
      dispose();
      cleanUp();
      process.kill(process.pid, signal);
      // The signal does not end a container's first process.
      exitFor(signal);
    };
    process.on(signal, handle);
    return { signal, handle };
  });
  const dispose = (): void => {
    for (const { signal, handle } of handlers) process.off(signal, handle);
  };
  return { [Symbol.dispose]: dispose };
}

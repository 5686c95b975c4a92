// How a command hears that it should stop.

import { exitFor, STOP_SIGNALS } from "../models/files/on-interrupt.ts";

/**
 * Linux drops a signal to a container's first process unless it has a handler. Any other process is left with the
 * default action, which also works while native code blocks the thread.
 */
export function obeySignalsAsInit(): void {
  if (process.pid !== 1) return;
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      if (process.listenerCount(signal) === 1) exitFor(signal);
    });
  }
}

/** The first request to stop, with its signal, and the second. */
export function stopRequests(): [first: Promise<NodeJS.Signals>, second: Promise<void>] {
  const [first, second] = [Promise.withResolvers<NodeJS.Signals>(), Promise.withResolvers<void>()];
  let firstAt: number | undefined;
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      firstAt ??= performance.now();
      first.resolve(signal);
      // A wrapper such as npm passes on a signal that its whole group got, so one request can arrive twice. And a
      // terminal that closes is not a request to hurry.
      if (performance.now() - firstAt > 200 && signal !== "SIGHUP") second.resolve();
    });
  }
  // Deno's own handlers would otherwise undo nohup.
  if (!STOP_SIGNALS.includes("SIGHUP")) process.on("SIGHUP", () => {});
  return [first.promise, second.promise];
}

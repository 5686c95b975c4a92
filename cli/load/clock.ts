// The time that a load is paced and measured by. Tests give their own.

import { setTimeout } from "node:timers/promises";

export interface Clock {
  /** In milliseconds. */
  now(): number;
  /** Ends early, with no error, on the signal. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export const realClock: Clock = {
  now: () => performance.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }).catch(() => {}),
};

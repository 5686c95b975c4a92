// Starts jobs at their times, with a bound on how many run at once.

import { type Clock, realClock } from "./clock.ts";
import { gamma, type Integers } from "./random.ts";

interface Pace {
  readonly clients: number;
  /** When each job is due after the start, in order. Default: all at once. */
  readonly dueMs?: readonly number[];
  readonly clock?: Clock;
  /** Starts no more jobs. */
  readonly signal?: AbortSignal;
}

/** A job is told how long it waited for a client after it was due. */
type Job<T> = (queuedMs: number) => Promise<T>;

/** Each of the clients takes the next job as soon as it is free, and starts it once it is due. */
export async function paced<T>(jobs: readonly Job<T>[], pace: Pace): Promise<T[]> {
  const { clients, dueMs = [], clock = realClock, signal } = pace;
  const began = clock.now();
  const waiting = jobs.entries();
  const results: T[] = [];
  // One sleeper at a time, however many clients are idle.
  let turn = Promise.resolve();
  async function client(): Promise<void> {
    for (const [index, job] of waiting) {
      const early = (): number => began + (dueMs[index] ?? 0) - clock.now();
      if (early() > 0) {
        turn = turn.then(() => (early() > 0 ? clock.sleep(early(), signal) : undefined));
        await turn;
      }
      if (signal?.aborted) return;
      results[index] = await job(Math.max(0, -early()));
    }
  }
  await Promise.all(Array.from({ length: Math.min(clients, jobs.length) }, client));
  return results.filter(() => true);
}

export const withClients = (clients: number, jobs: readonly Job<unknown>[]): Promise<unknown> =>
  paced(jobs, { clients });

/**
 * Times at which requests arrive at `perSecond`, as in vLLM: gaps from a gamma distribution whose shape is the
 * burstiness, scaled so that the last is due at `count / perSecond`.
 */
export function arrivalTimes(count: number, perSecond: number, burstiness: number, between: Integers): number[] {
  let sum = 0;
  const sums = Array.from({ length: count }, () => {
    sum += Number.isFinite(burstiness) ? gamma(burstiness, between) : 1;
    return sum;
  });
  return sums.map((each) => (1000 * count * each) / (perSecond * sum));
}

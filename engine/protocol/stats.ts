// The engine's counters and gauges, which come with every step and feed /metrics.

/** A histogram's state: the count in each bucket, as far as the last that has any, and the sum of the values. */
export interface Tally {
  readonly counts: readonly number[];
  readonly sum: number;
}

/** vLLM's buckets. */
export const tallyBounds = {
  stepTokens: [1, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384],
  timesPreempted: [1, 2, 3, 4, 5, 10, 20],
} as const;

/** What an engine has done since it started. The prefix counts are in tokens, and leave out resumed sequences. */
export interface Counters {
  prefixQueries: number;
  prefixHits: number;
  /** Those of the hits that were copied back from the swap space. */
  swapHits: number;
  preemptions: number;
  drafts: number;
  draftTokens: number;
  acceptedTokens: number;
  /** For each forward pass, the tokens that it added to the cache. */
  stepTokens: Tally;
  /** For each sequence that has run and is over. */
  timesPreempted: Tally;
}

export interface EngineStats extends Readonly<Counters> {
  readonly running: number;
  /** The waiting sequences that wait for something other than room: their reader, or another's prefill. */
  readonly deferred?: number;
  /** The share of the KV cache that running sequences hold, from 0 to 1. */
  readonly cacheUsage: number;
}

/** The counters go on across restarts. */
export interface ClientStats extends EngineStats {
  readonly waiting: number;
  readonly restarts: number;
}

const noTally: Tally = { counts: [], sum: 0 };

export const idleStats: EngineStats = {
  ...{ prefixQueries: 0, prefixHits: 0, swapHits: 0, preemptions: 0, drafts: 0, draftTokens: 0, acceptedTokens: 0 },
  ...{ stepTokens: noTally, timesPreempted: noTally, running: 0, cacheUsage: 0 },
};

export function bucketOf(bounds: readonly number[], value: number): number {
  const within = bounds.findIndex((bound) => value <= bound);
  return within < 0 ? bounds.length : within;
}

export function observe(counters: Counters, name: keyof typeof tallyBounds, value: number): void {
  const counts = new Array<number>(bucketOf(tallyBounds[name], value)).fill(0);
  counters[name] = addTallies(counters[name], { counts: [...counts, 1], sum: value });
}

function addTallies(a: Tally, b: Tally): Tally {
  const length = Math.max(a.counts.length, b.counts.length);
  return { counts: Array.from({ length }, (_, at) => (a.counts[at] ?? 0) + (b.counts[at] ?? 0)), sum: a.sum + b.sum };
}

export function addCounters(a: Readonly<Counters>, b: Readonly<Counters>): Counters {
  return {
    prefixQueries: a.prefixQueries + b.prefixQueries,
    prefixHits: a.prefixHits + b.prefixHits,
    swapHits: a.swapHits + b.swapHits,
    preemptions: a.preemptions + b.preemptions,
    drafts: a.drafts + b.drafts,
    draftTokens: a.draftTokens + b.draftTokens,
    acceptedTokens: a.acceptedTokens + b.acceptedTokens,
    stepTokens: addTallies(a.stepTokens, b.stepTokens),
    timesPreempted: addTallies(a.timesPreempted, b.timesPreempted),
  };
}

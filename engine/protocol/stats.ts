// The engine's counters and gauges, which come with every step and feed /metrics.

/** What an engine has done since it started. The prefix counts are in tokens, and leave out resumed sequences. */
export interface Counters {
  prefixQueries: number;
  prefixHits: number;
  preemptions: number;
  drafts: number;
  draftTokens: number;
  acceptedTokens: number;
}

export interface EngineStats extends Readonly<Counters> {
  readonly running: number;
  /** The share of the KV cache that running sequences hold, from 0 to 1. */
  readonly cacheUsage: number;
}

/** The counters go on across restarts. */
export interface ClientStats extends EngineStats {
  readonly waiting: number;
  readonly restarts: number;
}

export const idleStats: EngineStats = {
  ...{ prefixQueries: 0, prefixHits: 0, preemptions: 0, drafts: 0, draftTokens: 0, acceptedTokens: 0 },
  ...{ running: 0, cacheUsage: 0 },
};

export function addCounters(a: Readonly<Counters>, b: Readonly<Counters>): Counters {
  return {
    prefixQueries: a.prefixQueries + b.prefixQueries,
    prefixHits: a.prefixHits + b.prefixHits,
    preemptions: a.preemptions + b.preemptions,
    drafts: a.drafts + b.drafts,
    draftTokens: a.draftTokens + b.draftTokens,
    acceptedTokens: a.acceptedTokens + b.acceptedTokens,
  };
}

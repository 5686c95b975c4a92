// The scheduler: admits, preempts and batches sequences. It calls no native code, so it is tested on a fake cache.

import { type Counters, type EngineStats, idleStats } from "../../protocol/stats.ts";
import { commonPrefix } from "../kv-cache/common-prefix.ts";
import type { PrefixCache } from "../kv-cache/prefix-cache.ts";
import { type Batchable, type BatchItem, type BatchLimits, type Costs, fillBatch, type Running } from "./batch.ts";

/** A sequence, as the scheduler sees it. */
export interface Schedulable extends Batchable {
  /** Where a later request is likely to branch off. */
  readonly boundaries: readonly number[];
  /** Its reader has fallen behind, so it is preempted. */
  readonly paused: boolean;
  /** It has its logits and waits for a grammar mask. It is left out of the batch, but not preempted. */
  readonly blocked: boolean;
  /** Tells it how many of its tokens came from the cache. False if it had run before. */
  admitted(cached: number): boolean;
}

/** A sequence waits for another's prefill only if that saves it at least this many tokens. */
const worthWaitingFor = 16;
/** Cells left for each running sequence to grow into, so that an admission is not undone at once. */
const headroom = 16;

/** First come, first served. The oldest sequence always advances, so none can starve. */
export class Scheduler<S extends Schedulable> {
  /** Every sequence, in order of arrival. */
  private readonly queue = new Set<S>();
  private readonly running = new Map<S, Running<S>>();
  /** A waiting sequence lets a running one compute the prefix that they share. */
  private readonly following = new Map<S, { leader: S; length: number }>();

  private readonly counters: Counters = { ...idleStats };

  constructor(
    private readonly cache: PrefixCache,
    private readonly limits: BatchLimits,
  ) {}

  get stats(): EngineStats {
    return {
      ...this.counters,
      running: this.running.size,
      cacheUsage: 1 - this.cache.available / this.cache.policy.cells,
    };
  }

  add(sequence: S): void {
    this.queue.add(sequence);
  }

  remove(sequence: S): void {
    this.queue.delete(sequence);
    this.following.delete(sequence);
    this.preempt(sequence);
  }

  plan(costs: Costs): BatchItem<S>[] {
    for (const sequence of this.running.keys()) if (sequence.paused) this.preempt(sequence);
    this.admit();
    for (;;) {
      const ready = [...this.running.values()].filter(({ sequence }) => !sequence.blocked);
      const batch = fillBatch(ready, this.limits, costs, this.cache.available);
      const cells = batch.reduce((sum, { start, end, draft }) => sum + end - start + draft.length, 0);
      if (batch.length === 0 || this.cache.prepare(cells)) return batch;
      const youngest = [...this.queue].findLast((sequence) => this.running.has(sequence));
      if (youngest === undefined || this.running.size === 1) throw new Error("A sequence is longer than the cache");
      this.counters.preemptions++;
      this.preempt(youngest);
    }
  }

  /** Records a forward pass, once its sequences have sampled their tokens. */
  record(batch: readonly BatchItem<S>[]): void {
    for (const { sequence, start, end, draft } of batch) {
      const state = this.running.get(sequence);
      if (state === undefined) continue;
      const kept = end + commonPrefix(draft, sequence.tokens, end);
      this.cache.commit(state.entry, sequence.tokens.slice(start, kept), end - start + draft.length);
      this.counters.drafts += Math.sign(draft.length);
      this.counters.draftTokens += draft.length;
      this.counters.acceptedTokens += kept - end;
      if (state.breakpoints.delete(kept)) this.cache.checkpoint(state.entry);
      state.decoding ||= kept >= sequence.tokens.length - 1;
    }
  }

  private preempt(sequence: S): void {
    const state = this.running.get(sequence);
    if (state === undefined) return;
    this.running.delete(sequence);
    this.cache.release(state.entry);
  }

  private admit(): void {
    if (this.queue.size === this.running.size) return;
    for (const sequence of this.queue) {
      if (this.running.size === this.limits.sequences) return;
      if (this.running.has(sequence) || sequence.paused || sequence.blocked || this.stillFollows(sequence)) continue;
      const { tokens, firstLogits, boundaries } = sequence;
      const shared = this.cache.sharedWithRunning(tokens, firstLogits);
      if (this.follow(sequence, shared)) continue;
      let promised = 0;
      for (const [other, { entry }] of this.running) promised += other.tokens.length - entry.tokens.length + headroom;
      // Later sequences wait too, or a stream of short prompts would starve a long one.
      if (tokens.length - shared + promised > this.cache.available) return;
      const { entry, seen } = this.cache.acquire(tokens, firstLogits);
      const { stateful, prefixCaching, shortestCheckpoint } = this.cache.policy;
      const breakpoints = new Set(
        stateful && prefixCaching ? [seen, ...boundaries].filter((at) => at >= shortestCheckpoint) : [],
      );
      // A repeat will find all but the last token cached. Giving that token its own step now makes both round alike.
      if (sequence.repeatable && prefixCaching && this.queue.size === 1) breakpoints.add(tokens.length - 1);
      this.running.set(sequence, { sequence, entry, breakpoints, decoding: false });
      if (!sequence.admitted(entry.tokens.length) || !prefixCaching) continue;
      this.counters.prefixQueries += tokens.length;
      this.counters.prefixHits += entry.tokens.length;
    }
  }

  private follow(sequence: S, shared: number): boolean {
    if (!this.cache.policy.prefixCaching) return false;
    for (const [leader, { entry, breakpoints, decoding }] of this.running) {
      if (decoding) continue;
      const length = Math.min(sequence.firstLogits, commonPrefix(leader.tokens, sequence.tokens));
      if (length < Math.max(shared, entry.tokens.length) + worthWaitingFor) continue;
      if (this.cache.policy.stateful) breakpoints.add(length);
      this.following.set(sequence, { leader, length });
      return true;
    }
    return false;
  }

  private stillFollows(sequence: S): boolean {
    const followed = this.following.get(sequence);
    const computed = followed && this.running.get(followed.leader)?.entry.tokens.length;
    if (followed !== undefined && computed !== undefined && computed < followed.length) return true;
    this.following.delete(sequence);
    return false;
  }
}

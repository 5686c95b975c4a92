// The scheduler: admits, preempts and batches sequences. It calls no native code, so it is tested on a fake cache.

import type { Origin } from "../../protocol/job.ts";
import { type Counters, type EngineStats, idleStats, observe } from "../../protocol/stats.ts";
import { commonPrefix } from "../kv-cache/common-prefix.ts";
import type { PrefixCache } from "../kv-cache/prefix-cache.ts";
import { AdapterTurns, adapterOf } from "./adapter-turns.ts";
import {
  type Batchable,
  type BatchItem,
  type BatchLimits,
  type Costs,
  fillBatch,
  type Running,
  tileBatch,
  tileReached,
} from "./batch.ts";
import { Overtaking } from "./overtaking.ts";
import { PrefillTurns } from "./prefill-turns.ts";
import { type Member, Shares } from "./shares.ts";
import { type Holder, overflowVictim, victimsFor } from "./victims.ts";

/** A sequence, as the scheduler sees it. */
export interface Schedulable extends Batchable {
  /** Only sequences with the same one, or with none, share a forward pass. */
  readonly adapter?: { readonly id: number };
  /** Where a later request is likely to branch off. */
  readonly boundaries: readonly number[];
  /** Its reader has fallen behind, so it is preempted. */
  readonly paused: boolean;
  /** It has its logits and waits for a grammar mask. It is left out of the batch, but not preempted. */
  readonly blocked: boolean;
  /** Tells it how many of its tokens came from the cache. False if it had run before. */
  admitted(cached: number): boolean;
}

interface Active<S> extends Running<S>, Holder<S> {
  shielded: boolean;
  /** The shield lasts until this many of its tokens are in the cache. */
  readonly shieldedUntil: number;
  /** How many of its first cells are charged to other sequences. */
  borrowed: number;
  /** The waiting sequences that let it compute the prefix that they share, with that prefix's length. */
  readonly followers: Map<Member<S>, number>;
}

/** Whose turn it is among the sequences of one adapter. */
interface Turns {
  readonly text: PrefillTurns;
  readonly tiles: PrefillTurns;
  fedRows: boolean;
}

/** A sequence waits for another's prefill only if that saves it at least this many tokens. */
const worthWaitingFor = 16;
/** Cells left for each running sequence to grow into, so that an admission is not undone at once. */
const headroom = 16;
/** A shield lasts for some new tokens, doubled at each setback, and one more for every few computed again. */
const shield = { tokens: 16, mostSetbacks: 4, perRecomputed: 1 / 4 };

/**
 * Shares the slots and the cache among clients, and among each client's requests. docs/limits.md states the rules.
 * The queue is looked at only in a step after something has changed.
 */
export class Scheduler<S extends Schedulable> {
  private readonly members = new Map<S, Member<S>>();
  private readonly running = new Map<S, Active<S>>();
  /** Out of the queue while they are paused or blocked. */
  private readonly parked = new Set<Member<S>>();
  private readonly shares: Shares<S>;
  private readonly adapterTurns = new AdapterTurns();
  private readonly turns = new Map<number, Turns>();
  private changed = false;

  private readonly counters: Counters = { ...idleStats };

  constructor(
    private readonly cache: PrefixCache,
    private readonly limits: BatchLimits,
    private readonly byPriority = false,
  ) {
    this.shares = new Shares({ slots: limits.sequences, cells: cache.policy.cells });
  }

  get stats(): EngineStats {
    return {
      ...this.counters,
      running: this.running.size,
      deferred: this.running.values().reduce((sum, { followers }) => sum + followers.size, this.parked.size),
      cacheUsage: 1 - this.cache.available / this.cache.policy.cells,
    };
  }

  /** Each running sequence, with its count of computed tokens. */
  progress(): IteratorObject<readonly [S, number]> {
    return this.running.values().map(({ sequence, entry }) => [sequence, entry.tokens.length] as const);
  }

  add(sequence: S, origin?: Origin): void {
    const member = this.shares.join(sequence, origin && { ...origin, priority: this.byPriority ? origin.priority : 0 });
    this.members.set(sequence, member);
    this.enqueue(member);
  }

  remove(sequence: S): void {
    const member = this.members.get(sequence);
    if (member === undefined) return;
    this.members.delete(sequence);
    this.parked.delete(member);
    const active = this.running.get(sequence);
    if (active !== undefined) this.release(active);
    else for (const { followers } of this.running.values()) followers.delete(member);
    if (member.reached >= 0) observe(this.counters, "timesPreempted", member.preemptions);
    this.shares.leave(member);
    const adapter = adapterOf({ member });
    if (adapter !== 0 && !this.running.values().some((other) => adapterOf(other) === adapter))
      this.turns.delete(adapter);
    this.changed = true;
  }

  plan(costs: Costs): BatchItem<S>[] {
    for (const active of this.running.values()) if (active.sequence.paused) this.preempt(active);
    for (const member of this.parked) {
      if (!member.sequence.paused && !member.sequence.blocked && this.parked.delete(member)) this.enqueue(member);
    }
    if (this.changed) this.admit();
    for (;;) {
      const batch = this.fill(costs);
      const cells = batch.reduce((sum, { start, end, draft }) => sum + end - start + draft.length, 0);
      if (batch.length === 0 || this.cache.prepare(cells)) return batch;
      const victim = overflowVictim([...this.running.values()]);
      if (victim === undefined || this.running.size === 1) throw new Error("A sequence is longer than the cache");
      this.displace(victim);
    }
  }

  /** Records a forward pass, once its sequences have sampled their tokens. */
  record(batch: readonly BatchItem<S>[]): void {
    let added = 0;
    for (const { sequence, start, end, draft, padding = 0 } of batch) {
      const active = this.running.get(sequence);
      if (active === undefined) continue;
      const kept = end + commonPrefix(draft, sequence.tokens, end);
      this.cache.commit(active.entry, sequence.tokens.slice(start, kept), end - start + draft.length + padding);
      added += kept - start;
      this.counters.drafts += Math.sign(draft.length);
      this.counters.draftTokens += draft.length;
      this.counters.acceptedTokens += kept - end;
      if (active.breakpoints.delete(kept)) this.cache.checkpoint(active.entry);
      active.decoding ||= kept >= sequence.tokens.length - 1;
      this.shares.charge(active.member, cellsOf(active));
      if (active.followers.size > 0) this.releaseFollowers(active, kept);
      if (active.shielded && kept >= active.shieldedUntil) [active.shielded, this.changed] = [false, true];
    }
    if (added > 0) observe(this.counters, "stepTokens", added);
  }

  private fill(costs: Costs): BatchItem<S>[] {
    const ready = [...this.running.values()].filter((active) => !active.sequence.blocked && !awaitsRows(active));
    const adapter = this.adapterTurns.choose(ready, costs.turn ?? 1);
    const own = ready.filter((active) => adapterOf(active) === adapter);
    const othersDecode = ready.some((active) => active.decoding && adapterOf(active) !== adapter);
    const paced = this.members.size > 1 ? withShorterSteps(costs, othersDecode) : costs;
    const batch = own.length === 0 ? [] : this.fillFrom(own, this.turnsOf(adapter), paced);
    if (batch.some(({ decoding }) => !decoding)) this.adapterTurns.end();
    return batch;
  }

  private turnsOf(adapter: number): Turns {
    const { tokens } = this.limits;
    const turns = this.turns.get(adapter) ?? {
      text: new PrefillTurns(tokens),
      tiles: new PrefillTurns(tokens),
      fedRows: false,
    };
    this.turns.set(adapter, turns);
    return turns;
  }

  private fillFrom(ready: Active<S>[], turns: Turns, paced: Costs): BatchItem<S>[] {
    const inText = ready.filter((active) => tileReached(active) === undefined);
    // A pass is all rows or all tokens, so the two kinds alternate.
    const fed = inText.length === ready.length ? [] : ready.filter((active) => tileReached(active) !== undefined);
    const [next] = fed.length === 0 || (turns.fedRows && inText.length > 0) ? [] : turns.tiles.arrange(fed);
    turns.fedRows = next !== undefined;
    if (next === undefined) return fillBatch(turns.text.arrange(inText), this.limits, paced, this.cache.available);
    return tileBatch(next, this.limits, paced.prefill(inText.filter(({ decoding }) => decoding).length));
  }

  private enqueue(member: Member<S>): void {
    this.shares.enqueue(member);
    this.changed = true;
  }

  /** Preempts for another's sake, which is what the metrics count. */
  private displace(victim: Active<S>): void {
    this.counters.preemptions++;
    victim.member.preemptions++;
    this.preempt(victim);
  }

  private preempt(active: Active<S>): void {
    const { member, entry, shieldedUntil } = active;
    const isSetback =
      member.request.client.slots === 1 && (!active.decoding || entry.tokens.length < shieldedUntil + shield.tokens);
    member.setbacks = isSetback ? Math.min(member.setbacks + 1, shield.mostSetbacks) : 0;
    this.release(active);
    this.enqueue(member);
  }

  private release(active: Active<S>): void {
    const { sequence, member, entry, borrowed } = active;
    this.running.delete(sequence);
    this.releaseFollowers(active, Number.POSITIVE_INFINITY);
    member.reached = Math.max(member.reached, entry.tokens.length);
    this.shares.charge(member, 0, -1);
    // Its cells that stay in use are charged to the sequence that shares most of them.
    let heir: Active<S> | undefined;
    for (const other of this.running.values()) {
      if (other.borrowed > (heir?.borrowed ?? borrowed) && other.entry.cells[borrowed] === entry.cells[borrowed])
        heir = other;
    }
    if (heir !== undefined) {
      heir.borrowed = borrowed;
      this.shares.charge(heir.member, cellsOf(heir));
    }
    this.cache.release(entry);
  }

  private admit(): void {
    const overtaking = new Overtaking<Member<S>>(this.cache.policy.cells, () => [...this.running.values()]);
    const preempted = new Set<Member<S>>();
    const eligible = (member: Member<S>): boolean => overtaking.allows(member) && !preempted.has(member);
    for (let member = this.shares.next(eligible); member !== undefined; member = this.shares.next(eligible)) {
      if (member.sequence.paused || member.sequence.blocked) {
        this.shares.dequeue(member);
        this.parked.add(member);
      } else this.tryToAdmit(member, overtaking, preempted);
      if (overtaking.over) break;
    }
    this.changed = preempted.size > 0;
  }

  /** Admits the member, or makes it follow another, or tells `overtaking` that it found no room. */
  private tryToAdmit(member: Member<S>, overtaking: Overtaking<Member<S>>, preempted: Set<Member<S>>): void {
    const { tokens, firstLogits } = member.sequence;
    for (let displaced = false; ; displaced = true) {
      const holders = [...this.running.values()];
      const slots = holders.length + 1 - this.limits.sequences;
      // The cheap question first: on a busy server, this is where most rounds end.
      if (!victimsFor({ member, cells: 0, lacks: { slots, cells: 0 } }, holders, this.shares)) {
        overtaking.foundNoSlot(member);
        return;
      }
      const shared = this.cache.sharedWithRunning(tokens, firstLogits);
      if (this.follow(member, shared)) return;
      let promised = 0;
      for (const { sequence, entry } of holders) promised += sequence.tokens.length - entry.tokens.length + headroom;
      const cells = tokens.length - shared;
      const lacks = { slots, cells: cells + promised - this.cache.available };
      const victims = victimsFor({ member, cells: cells + headroom, lacks }, holders, this.shares);
      if (victims === undefined) {
        const isOwn = (other: Active<S>): boolean => other.member.request.client === member.request.client;
        if (holders.filter(isOwn).every(({ overtook }) => overtook.length > 0)) this.shares.creditor ??= member;
        overtaking.foundNoCells(member);
        return;
      }
      if (victims.length === 0) {
        // Only a new sequence that is owed nothing borrows its cells, so that none is called in twice.
        this.start(member, shared, displaced, displaced || member.reached >= 0 ? [] : [...overtaking.passed]);
        overtaking.review(member.request.client);
        return;
      }
      for (const victim of victims) {
        this.displace(victim);
        preempted.add(victim.member);
      }
    }
  }

  private start(member: Member<S>, shared: number, displaced: boolean, overtook: readonly Member<S>[]): void {
    const { sequence, reached } = member;
    const { tokens, firstLogits, boundaries } = sequence;
    const { entry, seen, swapped } = this.cache.acquire(tokens, firstLogits);
    const cached = entry.tokens.length;
    const { stateful, prefixCaching, shortestCheckpoint } = this.cache.policy;
    const breakpoints = new Set(
      stateful && prefixCaching ? [seen, ...boundaries].filter((at) => at >= shortestCheckpoint) : [],
    );
    // A repeat will find all but the last token cached. Giving that token its own step now makes both round alike.
    if (sequence.repeatable && prefixCaching && this.members.size === 1) breakpoints.add(tokens.length - 1);
    const active: Active<S> = {
      sequence,
      entry,
      breakpoints,
      decoding: false,
      member,
      overtook,
      shielded: displaced || reached >= 0,
      shieldedUntil: shieldEnd(member, cached),
      borrowed: Math.min(shared, cached),
      followers: new Map(),
    };
    this.running.set(sequence, active);
    this.shares.dequeue(member);
    this.shares.charge(member, cellsOf(active), 1);
    if (!sequence.admitted(cached) || !prefixCaching) return;
    this.counters.prefixQueries += tokens.length;
    this.counters.prefixHits += cached;
    this.counters.swapHits += swapped;
  }

  private follow(member: Member<S>, shared: number): boolean {
    const { sequence, request } = member;
    for (const leader of this.running.values()) {
      if (!this.cache.shares(leader.entry)) continue;
      if (leader.decoding || leader.member.request.priority > request.priority) continue;
      const length = Math.min(sequence.firstLogits, commonPrefix(leader.sequence.tokens, sequence.tokens));
      if (length < Math.max(shared, leader.entry.tokens.length) + worthWaitingFor) continue;
      if (this.cache.policy.stateful) leader.breakpoints.add(length);
      leader.followers.set(member, length);
      this.shares.dequeue(member);
      return true;
    }
    return false;
  }

  private releaseFollowers({ followers }: Active<S>, computed: number): void {
    for (const [member, length] of followers) if (length <= computed && followers.delete(member)) this.enqueue(member);
  }
}

/** How many of its tokens are in the cache when the shield of a sequence that starts with `cached` ends. */
function shieldEnd({ sequence, reached, setbacks }: Member<Schedulable>, cached: number): number {
  const recomputed = Math.max(0, reached - cached);
  const tokens = shield.tokens * 2 ** setbacks;
  const prefill = Math.min(tokens * setbacks, sequence.tokens.length - cached - recomputed);
  return cached + recomputed * (1 + shield.perRecomputed) + prefill + tokens;
}

/** A new request waits for the step in hand. With nobody decoding that may be long, so under load it is cut short. */
function withShorterSteps(costs: Costs, othersDecode: boolean): Costs {
  const shorter = (tokens: number): number => Math.min(tokens, Math.max(1, Math.floor(tokens / 8 / 128)) * 128);
  return {
    prefill: (decoders) => (decoders > 0 || othersDecode ? costs.prefill(decoders || 1) : shorter(costs.prefill(0))),
    extra: (decoders) => costs.extra(decoders),
    usual: costs.usual,
  };
}

/** It has reached a tile of an image that has not been encoded. */
function awaitsRows(active: Active<Schedulable>): boolean {
  const tile = tileReached(active);
  return tile !== undefined && tile.rows === undefined;
}

function cellsOf({ sequence, borrowed }: Active<Schedulable>): number {
  return sequence.tokens.length - borrowed + headroom;
}

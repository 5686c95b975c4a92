// The KV cache manager, with prefix caching: gives sequences their cells, shares prefixes, and swaps out idle ones.

import { CellLedger } from "./cell-ledger.ts";
import { commonPrefix } from "./common-prefix.ts";
import { chainOf, HostStore } from "./host-store.ts";
import type { CacheEntry, KvCachePolicy, KvMemory } from "./kv-memory.ts";
import { positionAfter, wholeLength } from "./stand-ins.ts";

export interface Acquired {
  readonly entry: CacheEntry;
  /** How many of the tokens had been seen before. A stateful model may have had to resume earlier than that. */
  readonly seen: number;
  /** How many of those that the entry holds were copied back from the swap space. */
  readonly swapped: number;
}

/** Swapping in fewer tokens than this is not worth a copy. */
const smallestGain = 8;

/**
 * Every computed prefix, of running and of finished sequences. A new sequence shares the cells of the longest one.
 * Idle entries are swapped out when their cells are needed or would slow the running ones.
 */
export class PrefixCache {
  private readonly running = new Set<CacheEntry>();
  /** Those of them that began before a reset. They are neither shared nor kept. */
  private readonly forgotten = new Set<CacheEntry>();
  /** In order of last use, with the step of that use. */
  private readonly idle = new Map<CacheEntry, number>();
  private readonly freeSlots: number[];
  private readonly ledger: CellLedger;
  private readonly host: HostStore;
  private steps = 0;

  constructor(
    private readonly memory: KvMemory,
    readonly policy: KvCachePolicy,
  ) {
    this.freeSlots = Array.from({ length: policy.slots }, (_, index) => policy.slots - 1 - index);
    this.ledger = new CellLedger(policy.cells);
    this.host = new HostStore(policy.hostBytes, policy.copyAdvantage);
  }

  /** The cells that no running sequence holds. */
  get available(): number {
    return this.ledger.capacity - this.ledger.busy;
  }

  /** How many of the first `limit` tokens would cost no cell, because a running sequence holds them. */
  sharedWithRunning(tokens: readonly number[], limit: number): number {
    const { entry, length } = this.longest(tokens, limit);
    let shared = 0;
    while (shared < length && this.ledger.isBusy(entry?.cells[shared] ?? 0)) shared++;
    return shared;
  }

  /** A running entry that holds as many of the first `limit` tokens as the cache can supply. */
  acquire(tokens: readonly number[], limit: number): Acquired {
    const { entry: source, length } = this.longest(tokens, limit);
    if (source !== undefined && this.idle.delete(source)) this.idle.set(source, this.steps);
    const entry: CacheEntry = { slot: this.takeSlot(), tokens: [], cells: [] };
    this.running.add(entry);
    if (source !== undefined) {
      this.memory.share(source.slot, entry.slot, 0, this.position(tokens, length));
      for (const cell of source.cells.slice(0, length)) {
        this.ledger.share(cell);
        entry.cells.push(cell);
        entry.tokens.push(tokens[entry.tokens.length] ?? 0);
      }
      if (this.idle.has(source) && length === wholeLength(source.tokens) && !this.policy.stateful) this.drop(source);
    }
    if (!this.policy.prefixCaching) return { entry, seen: 0, swapped: 0 };
    // Marked as used, so that making room does not evict what is about to be swapped in.
    this.host.touch(this.host.match(tokens).segment);
    if (this.policy.stateful) this.host.touch(this.host.checkpoint(tokens, limit));
    this.evictIdle();
    this.swapIn(entry, tokens, limit);
    const seen = entry.tokens.length;
    if (this.policy.stateful) this.resume(entry);
    return { entry, seen, swapped: Math.max(0, entry.tokens.length - length) };
  }

  /** Readies the cache for a forward pass that adds `cells`. False if the running sequences leave no room for it. */
  prepare(cells: number): boolean {
    this.steps++;
    this.evictIdle();
    return this.makeRoom(cells);
  }

  /** Records a forward pass that fed `fed` tokens, of which the sequence keeps those in `kept`. */
  commit(entry: CacheEntry, kept: readonly number[], fed: number): void {
    this.extend(entry, kept);
    if (kept.length < fed && !this.memory.remove(entry.slot, this.position(entry.tokens))) {
      throw new Error(`The model's state could not take back ${fed - kept.length} drafted tokens`);
    }
  }

  /** Saves a stateful model's state, so that a later sequence can resume from the entry's present end. */
  checkpoint(entry: CacheEntry): void {
    const { slot, tokens } = entry;
    const { stateful, prefixCaching, shortestCheckpoint, hostBytes } = this.policy;
    if (!stateful || !prefixCaching || this.forgotten.has(entry) || tokens.length < shortestCheckpoint) return;
    if (wholeLength(tokens) < tokens.length) return;
    if (this.host.checkpoint(tokens, tokens.length)?.tokens.length === tokens.length) return;
    const snapshot = this.memory.snapshot(slot, "state", hostBytes);
    if (snapshot !== undefined) this.host.keepCheckpoint(tokens, snapshot);
  }

  release(entry: CacheEntry): void {
    this.checkpoint(entry);
    this.running.delete(entry);
    for (const cell of entry.cells) this.ledger.markIdle(cell);
    const covered = this.longest(entry.tokens, entry.tokens.length).length === wholeLength(entry.tokens);
    if (this.forgotten.delete(entry) || covered || !this.policy.prefixCaching) this.drop(entry);
    else this.idle.set(entry, this.steps);
  }

  /** Whether what a running entry computes can serve another. */
  shares(entry: CacheEntry): boolean {
    return this.policy.prefixCaching && !this.forgotten.has(entry);
  }

  /** Forgets every prefix and checkpoint. Running sequences keep their cells, but only for themselves. */
  reset(): void {
    for (const entry of this.idle.keys()) this.drop(entry);
    for (const entry of this.running) this.forgotten.add(entry);
    this.host.clear();
  }

  /** Lends an empty slot and one cell, for a pass whose result is not kept. Does nothing if no cell can be had. */
  lend(use: (slot: number) => void): void {
    if (!this.makeRoom(1)) return;
    const slot = this.takeSlot();
    use(slot);
    this.drop({ slot, tokens: [], cells: [] });
  }

  /** Among equal matches it prefers a running entry, whose cells are already counted as busy. */
  private longest(tokens: readonly number[], limit: number): { entry?: CacheEntry; length: number } {
    let best: { entry?: CacheEntry; length: number } = { length: 0 };
    if (!this.policy.prefixCaching) return best;
    for (const entry of [...this.running, ...this.idle.keys()]) {
      if (best.length === limit) break;
      if (entry.tokens[best.length] !== tokens[best.length] || this.forgotten.has(entry)) continue;
      const length = wholeLength(tokens, Math.min(limit, commonPrefix(entry.tokens, tokens)));
      if (length > best.length) best = { entry, length };
    }
    return best;
  }

  private swapIn(entry: CacheEntry, tokens: readonly number[], limit: number): void {
    const match = this.host.match(tokens);
    if (Math.min(match.length, limit) - entry.tokens.length < smallestGain) return;
    // Loading clears a slot, so each segment goes through a spare one.
    const spare = this.takeSlot();
    for (const { segment, end: segmentEnd } of chainOf(match)) {
      const [start, end] = [entry.tokens.length, wholeLength(tokens, Math.min(segmentEnd, limit))];
      if (end <= start) continue;
      if (!this.makeRoom(segment.tokens.length) || !this.host.has(segment) || !segment.snapshot.loadInto(spare)) break;
      this.memory.share(spare, entry.slot, this.position(tokens, start), this.position(tokens, end));
      this.memory.remove(spare, 0);
      this.extend(entry, tokens.slice(start, end));
    }
    this.freeSlots.push(spare);
  }

  /**
   * Goes back to the last checkpoint. The state is loaded even where it could be shared: shared cells of a sliding
   * window are never overwritten, and would fill its small cache.
   */
  private resume(entry: CacheEntry): void {
    const checkpoint = this.host.checkpoint(entry.tokens, entry.tokens.length);
    const length = checkpoint?.snapshot.loadInto(entry.slot) ? checkpoint.tokens.length : 0;
    this.host.touch(checkpoint);
    this.memory.remove(entry.slot, this.position(entry.tokens, length));
    entry.tokens.length = length;
    for (const cell of entry.cells.splice(length)) {
      this.ledger.markIdle(cell);
      this.ledger.drop(cell);
    }
  }

  private position(tokens: readonly number[], length = tokens.length): number {
    return this.policy.sharesPositions ? positionAfter(tokens, length) : length;
  }

  private extend(entry: CacheEntry, tokens: readonly number[]): void {
    for (const token of tokens) {
      entry.tokens.push(token);
      entry.cells.push(this.ledger.take());
    }
  }

  private evictIdle(): void {
    const { idleCells, idleSteps, shortestSwapped } = this.policy;
    for (const [entry, lastUse] of this.idle) {
      if (this.ledger.used - this.ledger.busy <= idleCells) break;
      if (entry.tokens.length < shortestSwapped || this.steps - lastUse >= idleSteps) this.evict(entry);
    }
  }

  private makeRoom(cells: number): boolean {
    if (cells > this.available) return false;
    for (const entry of this.idle.keys()) {
      if (this.ledger.used + cells <= this.ledger.capacity) break;
      this.evict(entry);
    }
    return true;
  }

  private takeSlot(): number {
    const [oldest] = this.idle.keys();
    if (this.freeSlots.length === 0 && oldest !== undefined) this.evict(oldest);
    const slot = this.freeSlots.pop();
    if (slot === undefined) throw new Error("More sequences are running than the cache has slots");
    return slot;
  }

  private evict(entry: CacheEntry): void {
    const { slot, tokens } = entry;
    const match = this.host.match(tokens);
    this.host.touch(match.segment);
    if (tokens.length >= this.policy.shortestSwapped && match.length < wholeLength(tokens)) {
      if (match.length > 0) this.memory.remove(slot, 0, this.position(tokens, match.length));
      const snapshot = this.memory.snapshot(slot, "all", this.policy.hostBytes);
      if (snapshot !== undefined) this.host.swapOut(tokens, match, snapshot);
    }
    this.drop(entry);
  }

  private drop(entry: CacheEntry): void {
    this.idle.delete(entry);
    this.memory.remove(entry.slot, 0);
    for (const cell of entry.cells) this.ledger.drop(cell);
    this.freeSlots.push(entry.slot);
  }
}

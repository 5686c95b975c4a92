// The KV cache as the prefix cache sees it: libllama's operations on slots, and the policy for using them.

import type { Snapshot } from "../../../ffi/context.ts";

/**
 * What the prefix cache needs of a context. A slot holds one cell for each of its tokens, and cells can be shared.
 * They are named by their positions.
 * On hybrid and sliding-window models it also holds a state, which is valid only at its last position.
 */
export interface KvMemory {
  share(from: number, to: number, start: number, end: number): void;
  remove(slot: number, start: number, end?: number): boolean;
  snapshot(slot: number, part: "all" | "state", limit: number): Snapshot | undefined;
}

/** A slot, and the tokens that have been computed in it. */
export interface CacheEntry {
  readonly slot: number;
  readonly tokens: number[];
  readonly cells: number[];
}

export interface KvCachePolicy {
  readonly cells: number;
  /** At least one more than the sequences that run at once. */
  readonly slots: number;
  /** Whether one request may use what another computed. */
  readonly prefixCaching: boolean;
  /** Whether the model has such a state, so that it can resume only at a checkpoint. */
  readonly stateful: boolean;
  /** Whether the cells of an image share positions. */
  readonly sharesPositions?: boolean;
  /** The room in host memory for swapped-out cells and checkpoints. */
  readonly hostBytes: number;
  /** The attention mask spans idle cells too, so only this many may stay while others run. */
  readonly idleCells: number;
  /** For this many steps, an idle entry of at least `shortestSwapped` tokens may stay beyond `idleCells`. */
  readonly idleSteps: number;
  /** Shorter prefixes are cheaper to compute again than to copy to the host and back. */
  readonly shortestSwapped: number;
  readonly shortestCheckpoint: number;
  /** About how many cells can be copied in the time that one takes to compute. */
  readonly copyAdvantage: number;
}

import type { Snapshot } from "../../../ffi/context.ts";

/**
 * What the prefix cache needs of a context. A slot holds one cell for each of its tokens, and cells can be shared.
 * On hybrid and sliding-window models it also holds a running state, which is right only for its last position.
 */
export interface Memory {
  share(from: number, to: number, start: number, end: number): void;
  remove(slot: number, start: number, end?: number): boolean;
  snapshot(slot: number, part: "all" | "state", limit: number): Snapshot | undefined;
}

/** A slot, and the tokens that have been computed in it. */
export interface Entry {
  readonly slot: number;
  readonly tokens: number[];
  readonly cells: number[];
}

export interface CachePolicy {
  readonly cells: number;
  /** At least one more than the sequences that run at once. */
  readonly slots: number;
  /** Whether one request may use what another computed. */
  readonly reuses: boolean;
  /** Whether the model has a running state, so that it can resume only at a checkpoint. */
  readonly stateful: boolean;
  /** The room in host memory for parked cells and checkpoints. */
  readonly hostBytes: number;
  /** The attention mask spans idle cells too, so only this many may stay while others run. */
  readonly idleCells: number;
  /** The steps for which an idle entry that is worth parking may stay all the same, in case it is wanted soon. */
  readonly patience: number;
  /** Shorter prefixes are cheaper to compute again than to copy to the host and back. */
  readonly shortestParked: number;
  readonly shortestCheckpoint: number;
  /** About how many cells can be copied in the time that one takes to compute. */
  readonly copyAdvantage: number;
}

// The swap space: KV cache segments and state checkpoints in host memory, evicted least recently used first.

import type { Snapshot } from "../../../ffi/context.ts";
import { commonPrefix } from "./common-prefix.ts";
import { wholeLength } from "./stand-ins.ts";

/** The cells of a prefix from `start` on. Its ancestors hold those before, so each turn is swapped out once. */
export interface Segment {
  readonly kind: "segment";
  readonly parent: Segment | undefined;
  readonly children: Set<Segment>;
  readonly start: number;
  /** Stand-ins are never reused, so in time they outgrow 32 bits. */
  readonly tokens: Float64Array;
  readonly snapshot: Snapshot;
}

/** A model's recurrent or sliding-window state after exactly these tokens. */
export interface StateCheckpoint {
  readonly kind: "checkpoint";
  readonly tokens: Float64Array;
  readonly snapshot: Snapshot;
}

/** The first `length` tokens of a prompt are in `segment` and its ancestors. */
export interface HostMatch {
  readonly segment: Segment | undefined;
  readonly length: number;
}

/** Bounds the time of a search. */
const mostItems = 4096;

export class HostStore {
  /** In order of last use. A segment always comes before its parent. */
  private readonly items = new Set<Segment | StateCheckpoint>();
  private readonly roots = new Set<Segment>();
  private bytes = 0;

  constructor(
    private readonly budget: number,
    private readonly copyAdvantage: number,
  ) {}

  /** The longest stored prefix. A segment can only be loaded whole, so one that barely matches is skipped. */
  match(tokens: readonly number[]): HostMatch {
    let best: HostMatch = { segment: undefined, length: 0 };
    const open = [...this.roots];
    for (let segment = open.pop(); segment !== undefined; segment = open.pop()) {
      const matched = commonPrefix(segment.tokens, tokens, segment.start);
      if (matched * this.copyAdvantage < segment.tokens.length) continue;
      const length = wholeLength(tokens, segment.start + matched);
      if (length > best.length) best = { segment, length };
      for (const child of segment.children) if (child.start <= length) open.push(child);
    }
    return best;
  }

  /** Keeps the cells of `tokens` that come after `match`. */
  swapOut(tokens: readonly number[], { segment: parent, length: start }: HostMatch, snapshot: Snapshot): void {
    const own = Float64Array.from(tokens.slice(start));
    const segment: Segment = { kind: "segment", parent, children: new Set(), start, tokens: own, snapshot };
    (parent?.children ?? this.roots).add(segment);
    this.add(segment);
  }

  /** The longest checkpoint within the first `limit` tokens. */
  checkpoint(tokens: readonly number[], limit: number): StateCheckpoint | undefined {
    let best: StateCheckpoint | undefined;
    for (const item of this.items) {
      const { length } = item.tokens;
      if (item.kind !== "checkpoint" || length > limit || length <= (best?.tokens.length ?? 0)) continue;
      if (commonPrefix(item.tokens, tokens) === length) best = item;
    }
    return best;
  }

  keepCheckpoint(tokens: readonly number[], snapshot: Snapshot): void {
    this.add({ kind: "checkpoint", tokens: Float64Array.from(tokens), snapshot });
  }

  has(item: Segment | StateCheckpoint): boolean {
    return this.items.has(item);
  }

  touch(item: Segment | StateCheckpoint | undefined): void {
    for (let next = item; next !== undefined; next = next.kind === "segment" ? next.parent : undefined) {
      this.items.delete(next);
      this.items.add(next);
    }
  }

  clear(): void {
    for (const item of this.items) this.remove(item);
  }

  private add(item: Segment | StateCheckpoint): void {
    this.bytes += weight(item);
    this.touch(item);
    for (const oldest of this.items) {
      if (this.bytes <= this.budget && this.items.size <= mostItems) break;
      this.remove(oldest);
    }
  }

  private remove(item: Segment | StateCheckpoint): void {
    this.items.delete(item);
    this.bytes -= weight(item);
    if (item.kind === "segment") (item.parent?.children ?? this.roots).delete(item);
    item.snapshot.free();
  }
}

function weight({ snapshot, tokens }: Segment | StateCheckpoint): number {
  return snapshot.bytes + tokens.byteLength;
}

/** The segments of a match from the root down, each with the position at which the next takes over. */
export function chainOf({ segment, length }: HostMatch): { segment: Segment; end: number }[] {
  const chain = [];
  for (let link = segment, end = length; link !== undefined; end = link.start, link = link.parent) {
    chain.push({ segment: link, end });
  }
  return chain.reverse();
}

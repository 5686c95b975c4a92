// Fills one batch within the token budget: decode first, then chunked prefill, or else speculative drafts.

import type { CacheEntry } from "../kv-cache/kv-memory.ts";
import { type Draft, noDraft } from "../spec-decode/draft.ts";
import { withEvenDrafts } from "./even-drafts.ts";

/** The tokens that a tile of an image takes. They are fed as its rows, once it has those, in passes of their own. */
export interface TileSpan {
  readonly start: number;
  readonly end: number;
  readonly rows?: unknown;
}

export interface Batchable {
  /** The prompt, and all that has been generated. */
  readonly tokens: readonly number[];
  /** The first position whose logits are still wanted: the last, unless the prompt is being scored. */
  readonly firstLogits: number;
  /** Seeded or greedy. Rounding depends on batch shapes, so when it runs alone, measured times must not decide them. */
  readonly repeatable: boolean;
  /** Up to `limit` draft tokens, each accepted with a probability of at least `odds`. */
  draft(limit: number, odds: number): Draft;
  /** `from` gives the tile that holds a token, or else the first after it. */
  readonly tiles?: { from(index: number): TileSpan | undefined };
}

export interface Running<S> {
  readonly sequence: S;
  readonly entry: CacheEntry;
  /** The positions at which a forward pass must end, so that a checkpoint can be taken. */
  readonly breakpoints: Set<number>;
  /** False during prefill, and true during decode. */
  decoding: boolean;
}

/** One sequence's part in a forward pass: its tokens from `start` to `end`, then its draft. */
export interface BatchItem<S> {
  readonly sequence: S;
  readonly slot: number;
  readonly start: number;
  readonly end: number;
  readonly draft: readonly number[];
  /** How many tokens follow the draft only to even the step out. They are always taken back. */
  readonly padding?: number;
  readonly decoding: boolean;
}

export interface BatchLimits {
  readonly sequences: number;
  /** The tokens in a step, and those of them that give logits. Both are at least `sequences`. */
  readonly tokens: number;
  readonly rows: number;
  readonly draft: number;
  /** Whether a step with drafts must have as many tokens for each sequence. */
  readonly evenDrafts?: boolean;
  /** Whether a tile must be fed in one pass, however many tokens it has. */
  readonly wholeTiles?: boolean;
}

export interface ExtraCost {
  readonly step: number;
  readonly token: number;
}

/** A plain step has one token for each decoding sequence. The unit of cost is one sequence's share of it. */
export interface Costs {
  /** How many prefill tokens a step may take beside this many decoding sequences. */
  prefill(decoders: number): number;
  /** The cost of feeding more than a token for each sequence: once for the step, and for each extra token. */
  extra(decoders: number): ExtraCost;
  /** A fixed value of `extra(1)`, for repeatable sequences. */
  readonly usual: ExtraCost;
  /** How many plain steps an adapter has before another gets its turn. */
  readonly turn?: number;
}

/** A GPU keeps a graph for each size of decode step, so there are few sizes: 1, 2, 4, and multiples of 8. */
export function paddedSize(tokens: number): number {
  return tokens > 4 ? 8 * Math.ceil(tokens / 8) : tokens === 3 ? 4 : tokens;
}

/** A forward pass being filled. */
class BatchBuilder<S extends Batchable> {
  readonly items: BatchItem<S>[] = [];
  tokens: number;
  rows: number;

  constructor(limits: BatchLimits) {
    this.tokens = limits.tokens;
    this.rows = limits.rows;
  }

  /** Feeds up to `most` of a sequence's tokens, with at most `rows` logits, and says how many that came to. */
  add({ sequence, entry, breakpoints, decoding }: Running<S>, most: number, rows = this.rows): number {
    const start = entry.tokens.length;
    let end = Math.min(sequence.tokens.length, start + most, sequence.firstLogits + rows);
    end = Math.min(end, sequence.tiles?.from(start)?.start ?? end);
    for (const at of breakpoints) if (at > start && at < end) end = at;
    if (end <= start) return 0;
    this.items.push({ sequence, slot: entry.slot, start, end, draft: noDraft.tokens, decoding });
    this.tokens -= end - start;
    this.rows -= Math.max(0, end - Math.max(start, sequence.firstLogits));
    return end - start;
  }
}

function uncomputed({ sequence, entry }: Running<Batchable>): number {
  return sequence.tokens.length - entry.tokens.length;
}

/** Chunked prefill. Half of the budget is reserved for the oldest prompt; shorter ones go first, to finish sooner. */
function addPrefills<S extends Batchable>(
  batch: BatchBuilder<S>,
  oldest: Running<S>,
  others: Running<S>[],
  budget: number,
): void {
  const reserved = Math.min(uncomputed(oldest), Math.ceil(budget / 2));
  const shorter = others
    .filter((other) => uncomputed(other) < uncomputed(oldest))
    .sort((a, b) => uncomputed(a) - uncomputed(b));
  let room = budget;
  for (const prefill of shorter) room -= batch.add(prefill, room - reserved, batch.rows - 1);
  room -= batch.add(oldest, room);
  for (const prefill of others) if (uncomputed(prefill) >= uncomputed(oldest)) room -= batch.add(prefill, room);
}

/** Adds drafts, and says how many extra tokens the step then has, and how many it expects to be accepted. */
function addDrafts<S extends Batchable>(
  batch: BatchBuilder<S>,
  longest: number,
  room: number,
  odds: number,
): [number, number] {
  let [extra, expected, spare] = [0, 0, Math.min(room, batch.tokens, batch.rows)];
  for (const [index, item] of batch.items.entries()) {
    const caughtUp = item.end === item.sequence.tokens.length;
    const draft = caughtUp ? item.sequence.draft(Math.min(spare, longest), odds) : noDraft;
    if (draft.tokens.length > 0) batch.items[index] = { ...item, draft: draft.tokens };
    const forced = item.end - item.start - 1;
    spare -= draft.tokens.length;
    extra += forced + draft.tokens.length;
    expected += forced + draft.expected;
  }
  return [extra, expected];
}

/** Kernels can be much slower on a few tokens than on one, so extra tokens are sent only if they repay this. */
export function extraCost(decoders: readonly Batchable[], costs: Costs): ExtraCost {
  return isAloneAndRepeatable(decoders) ? costs.usual : costs.extra(decoders.length);
}

export const isAloneAndRepeatable = ([first, second]: readonly Batchable[]): boolean =>
  second === undefined && first?.repeatable === true;

/** Whether a step of these sequences would have drafts, as they now stand. */
export function draftsWouldPay(decoders: readonly Batchable[], limits: BatchLimits, costs: Costs): boolean {
  const cost = extraCost(decoders, costs);
  let gain = 0;
  for (const decoder of decoders) {
    const { tokens, expected } = decoder.draft(Math.min(limits.draft, limits.rows - decoders.length), cost.token);
    gain += expected - tokens.length * cost.token;
  }
  return gain > 0 && gain >= cost.step;
}

/** The tile that a sequence has reached, if its next token is in one. */
export function tileReached({ sequence, entry }: Running<Batchable>): TileSpan | undefined {
  const tile = sequence.tiles?.from(entry.tokens.length);
  return tile !== undefined && tile.start <= entry.tokens.length ? tile : undefined;
}

/** Lays out a pass of up to `budget` rows, of the tile that a sequence has reached. */
export function tileBatch<S extends Batchable>(
  running: Running<S>,
  limits: BatchLimits,
  budget: number,
): BatchItem<S>[] {
  const { sequence, entry, decoding } = running;
  const start = entry.tokens.length;
  const left = (tileReached(running)?.end ?? start) - start;
  const end = start + (limits.wholeTiles ? left : Math.min(left, limits.tokens, budget));
  return [{ sequence, slot: entry.slot, start, end, draft: noDraft.tokens, decoding }];
}

/** Lays out one forward pass: decode first, then prefill, or else drafts. Drafts use only free cells. */
export function fillBatch<S extends Batchable>(
  ready: Running<S>[],
  limits: BatchLimits,
  costs: Costs,
  freeCells: number,
): BatchItem<S>[] {
  const batch = new BatchBuilder<S>(limits);
  const decoders = ready.filter(({ decoding }) => decoding);
  // A decoder has more than one token when its grammar forced some. One token is reserved for each later one.
  for (const [index, decoder] of decoders.entries()) batch.add(decoder, batch.tokens - (decoders.length - index - 1));

  const [oldest, ...others] = ready.filter(({ decoding }) => !decoding);
  if (oldest !== undefined) {
    addPrefills(batch, oldest, others, Math.min(batch.tokens, costs.prefill(decoders.length)));
    return batch.items;
  }

  const cost = extraCost(
    decoders.map(({ sequence }) => sequence),
    costs,
  );
  if (limits.evenDrafts) {
    const each = Math.floor(Math.min(limits.tokens, limits.rows, freeCells) / batch.items.length);
    const even = withEvenDrafts(batch.items, Math.min(each, limits.draft + 1), cost);
    if (even !== undefined) return even;
  }
  const longest = limits.evenDrafts ? 0 : limits.draft;
  const [extra, expected] = addDrafts(batch, longest, freeCells - (limits.tokens - batch.tokens), cost.token);
  if (extra === 0 || expected >= cost.step + extra * cost.token) return batch.items;
  return batch.items.map((item) => ({ ...item, end: item.start + 1, draft: noDraft.tokens }));
}

import type { Entry } from "../kv-cache/kv-memory.ts";
import { type Draft, noDraft } from "../spec-decode/draft.ts";

export interface Feedable {
  /** The prompt, and all that has been generated. */
  readonly tokens: readonly number[];
  /** The first position whose logits are still wanted: the last, unless the prompt is being scored. */
  readonly firstLogits: number;
  /** Rounding depends on the shapes of its steps, so while it runs alone they depend on nothing but its tokens. */
  readonly repeatable: boolean;
  /** Up to `limit` guesses, each at least `odds` likely to be kept. */
  draft(limit: number, odds: number): Draft;
}

export interface Running<S> {
  readonly sequence: S;
  readonly entry: Entry;
  /** The positions at which a forward pass must end, so that a checkpoint can be taken. */
  readonly stops: Set<number>;
  /** Its prompt is done. */
  decoding: boolean;
}

/** One sequence's part in a forward pass: its tokens from `start` to `end`, then its draft. */
export interface Feed<S> {
  readonly sequence: S;
  readonly slot: number;
  readonly start: number;
  readonly end: number;
  readonly draft: readonly number[];
  readonly decoding: boolean;
}

export interface Limits {
  readonly sequences: number;
  /** The tokens in a step, and those of them that give logits. Both are at least `sequences`. */
  readonly tokens: number;
  readonly rows: number;
  readonly draft: number;
}

export interface ExtraCost {
  readonly step: number;
  readonly token: number;
}

/** What measured step times say. A cost is in units of one sequence's share of a plain step, which a kept token saves. */
export interface Costs {
  /** How many prompt tokens a step may take beside this many decoding sequences. */
  prefill(decoders: number): number;
  /** The cost of feeding more than a token for each sequence: once for the step, and for each extra token. */
  extra(decoders: number): ExtraCost;
  /** A stand-in for `extra(1)` that does not depend on measuring. */
  readonly usual: ExtraCost;
}

/** A forward pass being filled. */
class Batch<S extends Feedable> {
  readonly feeds: Feed<S>[] = [];
  tokens: number;
  rows: number;

  constructor(limits: Limits) {
    this.tokens = limits.tokens;
    this.rows = limits.rows;
  }

  /** Feeds up to `most` of a sequence's tokens, with at most `rows` logits, and says how many that came to. */
  add({ sequence, entry, stops, decoding }: Running<S>, most: number, rows = this.rows): number {
    const start = entry.tokens.length;
    let end = Math.min(sequence.tokens.length, start + most, sequence.firstLogits + rows);
    for (const stop of stops) if (stop > start && stop < end) end = stop;
    if (end <= start) return 0;
    this.feeds.push({ sequence, slot: entry.slot, start, end, draft: noDraft.tokens, decoding });
    this.tokens -= end - start;
    this.rows -= Math.max(0, end - Math.max(start, sequence.firstLogits));
    return end - start;
  }
}

function left({ sequence, entry }: Running<Feedable>): number {
  return sequence.tokens.length - entry.tokens.length;
}

/** The oldest prompt is sure of half of the budget. Shorter ones go ahead of it, since they are nearer a first token. */
function addPrompts<S extends Feedable>(
  batch: Batch<S>,
  oldest: Running<S>,
  others: Running<S>[],
  budget: number,
): void {
  const sure = Math.min(left(oldest), Math.ceil(budget / 2));
  const shorter = others.filter((other) => left(other) < left(oldest)).sort((a, b) => left(a) - left(b));
  let room = budget;
  for (const prompt of shorter) room -= batch.add(prompt, room - sure, batch.rows - 1);
  room -= batch.add(oldest, room);
  for (const prompt of others) if (left(prompt) >= left(oldest)) room -= batch.add(prompt, room);
}

/** Adds drafts, and says how many extra tokens the step then has, and how many of those it expects to keep. */
function addDrafts<S extends Feedable>(batch: Batch<S>, longest: number, room: number, odds: number): [number, number] {
  let [extra, expected, spare] = [0, 0, Math.min(room, batch.tokens, batch.rows)];
  for (const [index, feed] of batch.feeds.entries()) {
    const caughtUp = feed.end === feed.sequence.tokens.length;
    const draft = caughtUp ? feed.sequence.draft(Math.min(spare, longest), odds) : noDraft;
    if (draft.tokens.length > 0) batch.feeds[index] = { ...feed, draft: draft.tokens };
    const forced = feed.end - feed.start - 1;
    spare -= draft.tokens.length;
    extra += forced + draft.tokens.length;
    expected += forced + draft.expected;
  }
  return [extra, expected];
}

/** Lays out one forward pass: decoding sequences first, then prompts, or else drafts. Drafts use only free cells. */
export function fillBatch<S extends Feedable>(
  ready: Running<S>[],
  limits: Limits,
  costs: Costs,
  freeCells: number,
): Feed<S>[] {
  const batch = new Batch<S>(limits);
  const decoders = ready.filter(({ decoding }) => decoding);
  // A decoder has more than one token when its grammar forced some. Each of the rest is still sure of one.
  for (const [index, decoder] of decoders.entries()) batch.add(decoder, batch.tokens - (decoders.length - index - 1));

  const [oldest, ...others] = ready.filter(({ decoding }) => !decoding);
  if (oldest !== undefined) {
    addPrompts(batch, oldest, others, Math.min(batch.tokens, costs.prefill(decoders.length)));
    return batch.feeds;
  }

  // Kernels can be much slower on a few tokens than on one, so a little extra is worse than none.
  const cost = decoders.length === 1 && decoders[0]?.sequence.repeatable ? costs.usual : costs.extra(decoders.length);
  const [extra, expected] = addDrafts(batch, limits.draft, freeCells - (limits.tokens - batch.tokens), cost.token);
  if (extra === 0 || expected >= cost.step + extra * cost.token) return batch.feeds;
  return batch.feeds.map((feed) => ({ ...feed, end: feed.start + 1, draft: noDraft.tokens }));
}

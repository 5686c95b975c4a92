import { commonPrefix } from "./cache/common-prefix.ts";
import type { Entry, PrefixCache } from "./cache/prefix-cache.ts";

/** A sequence, as the scheduler sees it. */
export interface Schedulable {
  /** The prompt, and all that has been generated. */
  readonly tokens: readonly number[];
  /** The first position whose logits are still wanted: the last, unless the prompt is being scored. */
  readonly firstLogits: number;
  /** Where a later request is likely to branch off. */
  readonly boundaries: readonly number[];
  /** Its reader is behind. It gives up its place in the cache. */
  readonly paused: boolean;
  /** It has its logits and waits for a mask. It keeps its place. */
  readonly blocked: boolean;
  /** Tells it how many of its tokens came from the cache. */
  admitted(cached: number): void;
  /** Up to `limit` guesses at the next tokens, each at least `odds` likely to be kept. */
  draft(limit: number, odds: number): readonly number[];
}

/** One sequence's part in a forward pass: its tokens from `start` to `end`, then its draft. */
export interface Feed<S> {
  readonly sequence: S;
  readonly slot: number;
  readonly start: number;
  readonly end: number;
  readonly decoding: boolean;
  draft: readonly number[];
}

export interface Limits {
  readonly sequences: number;
  /** The tokens in a step, and those of them that give logits. Both are at least `sequences`. */
  readonly tokens: number;
  readonly rows: number;
  readonly draft: number;
}

/** What the measured step times allow now. */
export interface Allowance {
  /** The prompt tokens in a step that somebody is decoding in. */
  readonly prefill: number;
  /** How likely a drafted token must be, to pay for its place in the step. */
  readonly draftOdds: number;
}

interface Running {
  readonly entry: Entry;
  /** The positions ahead at which to take a checkpoint. */
  readonly stops: Set<number>;
  decoding: boolean;
}

/** Waiting a step for fewer shared tokens than this gains nothing. */
const worthWaitingFor = 16;
/** Cells left for each running sequence to grow into, so that an admission is not undone at once. */
const headroom = 16;

/** Decides what each forward pass computes. The oldest sequence always advances, so none can starve. */
export class Scheduler<S extends Schedulable> {
  /** Every sequence, in order of arrival. */
  private readonly queue = new Set<S>();
  private readonly running = new Map<S, Running>();
  /** A waiting sequence lets a running one compute the prefix that they share. */
  private readonly following = new Map<S, { leader: S; length: number }>();

  constructor(
    private readonly cache: PrefixCache,
    private readonly limits: Limits,
  ) {}

  add(sequence: S): void {
    this.queue.add(sequence);
  }

  remove(sequence: S): void {
    this.queue.delete(sequence);
    this.following.delete(sequence);
    this.preempt(sequence);
  }

  plan(allowance: Allowance): Feed<S>[] {
    for (const sequence of this.running.keys()) if (sequence.paused) this.preempt(sequence);
    this.admit();
    for (;;) {
      const feeds = this.fill(allowance);
      const cells = feeds.reduce((sum, { start, end, draft }) => sum + end - start + draft.length, 0);
      if (feeds.length === 0 || this.cache.prepare(cells)) return feeds;
      const youngest = [...this.queue].findLast((sequence) => this.running.has(sequence));
      if (youngest === undefined || this.running.size === 1) throw new Error("A sequence is longer than the cache");
      this.preempt(youngest);
    }
  }

  /** Records a forward pass, once its sequences have picked their tokens. */
  record(feeds: readonly Feed<S>[]): void {
    for (const { sequence, start, end, draft } of feeds) {
      const state = this.running.get(sequence);
      if (state === undefined) continue;
      const kept = end + commonPrefix(draft, sequence.tokens, end);
      this.cache.commit(state.entry, sequence.tokens.slice(start, kept), end - start + draft.length);
      if (state.stops.delete(kept)) this.cache.checkpoint(state.entry);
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
      // Those behind wait too, or a stream of short prompts would keep a long one out for ever.
      if (tokens.length - shared + promised > this.cache.available) return;
      const { entry, seen } = this.cache.acquire(tokens, firstLogits);
      const stops = this.cache.policy.stateful && this.cache.policy.reuses ? [seen, ...boundaries] : [];
      const worthAStop = (stop: number): boolean => stop >= this.cache.policy.shortestCheckpoint;
      this.running.set(sequence, { entry, stops: new Set(stops.filter(worthAStop)), decoding: false });
      sequence.admitted(entry.tokens.length);
    }
  }

  private follow(sequence: S, shared: number): boolean {
    if (!this.cache.policy.reuses) return false;
    for (const [leader, { entry, stops, decoding }] of this.running) {
      if (decoding) continue;
      const length = Math.min(sequence.firstLogits, commonPrefix(leader.tokens, sequence.tokens));
      if (length < Math.max(shared, entry.tokens.length) + worthWaitingFor) continue;
      if (this.cache.policy.stateful) stops.add(length);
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

  /** Decoding sequences first, then prompts, and drafts only in a step that has no prompt. */
  private fill({ prefill, draftOdds }: Allowance): Feed<S>[] {
    const ready = [...this.running].filter(([sequence]) => !sequence.blocked);
    const decoders = ready.filter(([, state]) => state.decoding);
    const prompts = ready.filter(([, state]) => !state.decoding);
    const feeds: Feed<S>[] = [];
    let { tokens, rows } = this.limits;
    const feed = ([sequence, { entry, stops, decoding }]: [S, Running], most: number): number => {
      const start = entry.tokens.length;
      let end = Math.min(sequence.tokens.length, start + most, sequence.firstLogits + rows);
      for (const stop of stops) if (stop > start && stop < end) end = stop;
      if (end <= start) return 0;
      feeds.push({ sequence, slot: entry.slot, start, end, decoding, draft: [] });
      tokens -= end - start;
      rows -= Math.max(0, end - Math.max(start, sequence.firstLogits));
      return end - start;
    };

    // A decoder has more than one token when its grammar forced some. Each of the rest is still sure of one.
    for (const [index, decoder] of decoders.entries()) feed(decoder, tokens - (decoders.length - index - 1));

    // The oldest prompt is sure of half of the budget. The rest goes to those that are nearest their first token.
    const [oldest, ...others] = prompts;
    if (oldest !== undefined) {
      const left = ([sequence, { entry }]: [S, Running]): number => sequence.tokens.length - entry.tokens.length;
      let budget = decoders.length > 0 ? Math.min(tokens, prefill) : tokens;
      const sure = Math.min(left(oldest), Math.ceil(budget / 2));
      rows--;
      for (const prompt of others.filter((other) => left(other) < left(oldest)).sort((a, b) => left(a) - left(b))) {
        budget -= feed(prompt, budget - sure);
      }
      rows++;
      const lead = left(oldest);
      budget -= feed(oldest, budget);
      for (const prompt of others.filter((other) => left(other) >= lead)) budget -= feed(prompt, budget);
      return feeds;
    }

    let room = Math.min(tokens, rows, this.cache.available - (this.limits.tokens - tokens));
    for (const fed of feeds) {
      if (room <= 0 || this.limits.draft === 0) break;
      if (fed.end === fed.sequence.tokens.length)
        fed.draft = fed.sequence.draft(Math.min(room, this.limits.draft), draftOdds);
      room -= fed.draft.length;
    }
    return feeds;
  }
}

// A job while it runs in the engine process: its tokens, sampler, grammar and drafter, and when it finishes.

import { type Matcher, mostGrammarSeconds } from "../../../ffi/matcher.ts";
import { addressOf, type Pick, type Picked, Sampler } from "../../../ffi/sampler.ts";
import type { Handle } from "../../../ffi/symbols.ts";
import type { AdapterFile, Finish, Job, Progress } from "../../protocol/job.ts";
import type { StandIns } from "../kv-cache/stand-ins.ts";
import type { Schedulable } from "../scheduler/scheduler.ts";
import { type Draft, noDraft } from "../spec-decode/draft.ts";
import { Guesses } from "../spec-decode/guesses.ts";
import { NgramDrafter, type NgramRange } from "../spec-decode/ngram-drafter.ts";
import type { GrammarLease } from "../structured-output/compiled-grammars.ts";
import { ThinkingTracker } from "../structured-output/thinking-tracker.ts";
import { TokenFilter } from "../structured-output/token-filter.ts";
import type { PromptTiles } from "../vision/prompt-tiles.ts";
import { Scorer } from "./scorer.ts";

export interface SequenceSetup {
  readonly vocabularySize: number;
  readonly boundaries: readonly number[];
  readonly grammar: GrammarLease | undefined;
  readonly ngrams: NgramRange | undefined;
  readonly tiles: PromptTiles;
  readonly standIns: StandIns;
}

/** The most forced tokens in a step, which bounds the time that one sequence takes. The rest follow in the next. */
const mostForced = 256;

export class Sequence implements Schedulable {
  /** As the prefix cache sees them. */
  readonly tokens: number[];
  readonly boundaries: readonly number[];
  readonly tiles: PromptTiles;
  readonly guesses = new Guesses();
  readonly scorer: Scorer;
  paused = false;
  finish: Finish | undefined;
  /** Why it cannot go on. */
  failure: string | undefined;
  /** A copy of its next logits, while their mask is not ready. */
  heldLogits: Handle | undefined;

  private heldAt = 0;
  private readonly sampler: Sampler;
  private readonly vocabularySize: number;
  private readonly filter: TokenFilter | undefined;
  private readonly ends: Int32Array;
  private readonly drafter: NgramDrafter | undefined;
  private readonly thinking: ThinkingTracker | undefined;
  private readonly grammar: GrammarLease | undefined;
  private matcher: Matcher | undefined;
  /** While a step is planned ahead of its next token: whether that will be its last, or there is more to come. */
  private expecting: "last" | "more" | undefined;
  /** How many of `tokens` the server has. */
  private reported: number;
  private readonly submitted = performance.now();
  private admission: { cachedTokens: number; queuedMs: number } | undefined;

  /** `generated` is what the job had written before an earlier engine process died. */
  constructor(
    readonly id: number,
    private readonly job: Job,
    generated: readonly number[],
    { vocabularySize, boundaries, grammar, ngrams, tiles, standIns }: SequenceSetup,
  ) {
    this.tokens = [...job.prompt];
    for (const tile of tiles.all) standIns.fill(this.tokens, tile, tile.nextPosition - tile.position);
    if (job.cacheSalt !== undefined || job.adapter !== undefined) {
      this.tokens[0] = standIns.salted(JSON.stringify([job.adapter?.id, job.cacheSalt]), this.tokens[0]);
    }
    this.tiles = tiles;
    this.boundaries = boundaries;
    this.grammar = grammar;
    this.ends = Int32Array.from(job.endTokens);
    this.sampler = new Sampler(vocabularySize, job.sampling, job.choice, this.ends);
    this.drafter = ngrams && new NgramDrafter(this.tokens, ngrams);
    this.thinking = job.thinking && new ThinkingTracker(job.thinking);
    this.vocabularySize = vocabularySize;
    this.filter = job.rules && new TokenFilter(vocabularySize, job.rules);
    this.scorer = new Scorer(job, vocabularySize, generated.length > 0);
    for (const token of job.prompt) this.sampler.see(token, false);
    for (const token of generated) this.note(token);
    this.reported = this.tokens.length;
  }

  get firstLogits(): number {
    return (this.generated === 0 ? this.scorer.promptScored : undefined) ?? this.tokens.length - 1;
  }

  get adapter(): AdapterFile | undefined {
    return this.job.adapter;
  }

  get client(): string {
    return this.job.origin?.client ?? "";
  }

  get repeatable(): boolean {
    return this.job.repeatable ?? false;
  }

  get tokensLeft(): number {
    return this.job.maxTokens - this.generated;
  }

  get blocked(): boolean {
    return this.heldLogits !== undefined || this.expecting === "last";
  }

  get over(): boolean {
    return this.finish !== undefined || this.failure !== undefined;
  }

  /** Its first token has not been reported. */
  get awaitsFirstToken(): boolean {
    return this.reported === this.job.prompt.length;
  }

  /** Whether its next step can be planned before its next token is known. A grammar may force more tokens after it. */
  get plansAhead(): boolean {
    return this.job.grammar === undefined && !this.scorer.readsRows && this.firstLogits === this.tokens.length - 1;
  }

  /** Until `stopExpecting`, its tokens end with a stand-in for the one that is being sampled. */
  expect(standIn: number): void {
    this.expecting = this.generated + 1 < this.job.maxTokens ? "more" : "last";
    if (this.expecting === "more") this.tokens.push(standIn);
  }

  stopExpecting(): void {
    if (this.expecting === "more") this.tokens.pop();
    this.expecting = undefined;
  }

  admitted(cachedTokens: number): boolean {
    if (this.admission !== undefined) return false;
    this.grammar?.prepare();
    this.admission = { cachedTokens, queuedMs: performance.now() - this.submitted };
    return true;
  }

  draft(limit: number, odds: number): Draft {
    if (this.expecting !== undefined) return noDraft;
    const most = Math.min(limit, this.tokensLeft - 1);
    const [repeated, guessed] = [this.drafter?.draft(most, odds) ?? noDraft, this.guesses.draft(most, odds)];
    return guessed.expected > repeated.expected ? guessed : repeated;
  }

  /** The tokens to feed the model. */
  slice(start: number, end: number): number[] {
    return [...this.job.prompt.slice(start, end), ...this.tokens.slice(Math.max(start, this.job.prompt.length), end)];
  }

  /** Asks for the logprob of the prompt token after `position`. */
  promptLogprobRequest(logits: Handle, position: number): Pick {
    const given = this.tokens[position + 1];
    return { sampler: this.sampler, logits, position, given, alternatives: this.scorer.promptAlternatives };
  }

  /** How to sample the next token. If its mask takes over `waitMs` milliseconds, the logits are held instead. */
  sampleRequest(logits: Handle, waitMs: number): Pick | undefined {
    if (!this.maskReady(waitMs)) {
      if (this.heldLogits === undefined)
        [this.heldLogits, this.heldAt] = [this.sampler.hold(logits), performance.now()];
      if (performance.now() - this.heldAt > 1000 * mostGrammarSeconds) {
        throw new Error(`The grammar took over ${mostGrammarSeconds} s for one token. Make it less ambiguous`);
      }
      return undefined;
    }
    this.heldLogits = undefined;
    return this.pickFrom(logits);
  }

  /** The same, where the mask is ready or there is none. */
  pickFrom(logits: Handle): Pick {
    return {
      sampler: this.sampler,
      logits,
      position: this.generated,
      mask: this.mask(),
      bansEnds: this.generated < this.job.minTokens,
      alternatives: this.scorer.beforeSample(logits),
      given: this.closing()[0],
    };
  }

  /** Appends the sampled token, and then the forced tokens after it. With logprobs on, each needs a step of its own. */
  acceptSample({ token, logprobs }: Picked): void {
    if (this.job.maxTokens === 0) this.finish = "length";
    else if (token === undefined) throw new Error("No token is possible: all are masked, or the model's output is NaN");
    else this.append(token);
    if (logprobs !== undefined && this.job.maxTokens > 0) this.scorer.noteSample(logprobs);
    const most = logprobs === undefined ? this.tokens.length + mostForced : 0;
    while (this.finish === undefined && this.tokens.length < most) {
      const forced = this.forced();
      if (forced.length === 0) break;
      for (const next of forced) if (this.finish === undefined) this.append(next);
    }
    if (this.finish === undefined) this.matcher?.startMask();
  }

  /** What has happened since the last call. */
  report(): Progress | undefined {
    if (this.reported === this.tokens.length && this.finish === undefined) return undefined;
    const progress: Progress = {
      tokens: this.tokens.slice(this.reported),
      ...this.scorer.take(),
      ...(this.awaitsFirstToken && this.admission),
      finish: this.finish,
    };
    this.reported = this.tokens.length;
    return progress;
  }

  free(): void {
    this.sampler.free();
    this.matcher?.free();
    this.grammar?.release();
  }

  private get generated(): number {
    return this.tokens.length - this.job.prompt.length;
  }

  private mask(): Handle | undefined {
    const { filter, matcher } = this;
    const grammar = matcher?.mask(this.ends);
    if (filter === undefined) return grammar;
    return addressOf(filter.mask(this.tokens, this.job.prompt.length, matcher?.maskBits(this.vocabularySize)));
  }

  private maskReady(waitMs: number): boolean {
    if (this.matcher === undefined && this.grammar !== undefined) {
      if (!this.grammar.matcher.wait(waitMs)) return false;
      this.matcher = this.grammar.matcher.clone();
      for (const token of this.tokens.slice(this.job.prompt.length)) this.matcher.consume(token);
      if (this.generated > 0) this.matcher.startMask();
    }
    return this.matcher?.wait(waitMs) ?? true;
  }

  /** The tokens that close a thought over its budget. They wait while the grammar is inside a character or a call. */
  private closing(): readonly number[] {
    const due = this.thinking?.due ?? [];
    return due.length === 0 || this.matcher === undefined || this.matcher.admits(due) === due.length ? due : [];
  }

  private forced(): readonly number[] {
    const closing = this.closing();
    if (closing.length > 0 || this.matcher === undefined) return closing;
    return this.matcher.stopped ? this.job.endTokens : this.matcher.forced();
  }

  private append(token: number): void {
    this.note(token);
    if (this.ends.includes(token)) {
      this.finish = "end";
      return;
    }
    this.matcher?.consume(token);
    if (this.matcher?.stopped && this.ends.length === 0) this.finish = "complete";
    else if (this.generated >= this.job.maxTokens) this.finish = "length";
  }

  private note(token: number): void {
    this.tokens.push(token);
    this.sampler.see(token, true);
    this.thinking?.see(token);
    this.drafter?.advance();
    this.guesses.see(token);
  }
}

import type { Matcher } from "../../../ffi/matcher.ts";
import { type Pick, type Picked, Sampler } from "../../../ffi/sampler.ts";
import type { Handle } from "../../../ffi/symbols.ts";
import type { Finish, Job, Progress, TokenLogprobs } from "../../protocol/job.ts";
import type { Schedulable } from "../scheduler/scheduler.ts";
import { type Draft, noDraft } from "../spec-decode/draft.ts";
import { Drafter, type Lookup } from "../spec-decode/ngram-drafter.ts";
import type { Lease } from "../structured-output/compiled-grammars.ts";
import { ThoughtMeter } from "../structured-output/thinking-tracker.ts";

export interface Surroundings {
  readonly vocabularySize: number;
  readonly boundaries: readonly number[];
  readonly grammar: Lease | undefined;
  readonly lookup: Lookup | undefined;
  /** What stands for the first token in `tokens`, if the job has a cache salt. */
  readonly alias: number | undefined;
}

/** Bounds the time that one sequence takes in a step. The rest are forced in the next. */
const mostForced = 256;

/** A job in the engine process: everything that picks its next token, and decides when it is over. */
export class LiveSequence implements Schedulable {
  readonly tokens: number[];
  readonly boundaries: readonly number[];
  paused = false;
  finish: Finish | undefined;
  /** A copy of its next logits, while their mask is not ready. */
  held: Handle | undefined;

  private readonly sampler: Sampler;
  private readonly ends: Int32Array;
  private readonly drafter: Drafter | undefined;
  private readonly meter: ThoughtMeter | undefined;
  private readonly grammar: Lease | undefined;
  private matcher: Matcher | undefined;
  /** How many of `tokens` the parent has. */
  private reported: number;
  private logprobs: TokenLogprobs[] = [];
  private promptLogprobs: TokenLogprobs[] | undefined;
  private readonly submitted = performance.now();
  private admission: { cachedTokens: number; queuedMs: number } | undefined;

  /** `generated` is what the job had written before an earlier engine process died. */
  constructor(
    readonly id: number,
    private readonly job: Job,
    generated: readonly number[],
    { vocabularySize, boundaries, grammar, lookup, alias }: Surroundings,
  ) {
    this.tokens = [...job.prompt];
    if (alias !== undefined) this.tokens[0] = alias;
    this.boundaries = boundaries;
    this.grammar = grammar;
    this.ends = Int32Array.from(job.endTokens);
    this.sampler = new Sampler(vocabularySize, job.sampling, job.choice, this.ends);
    this.drafter = lookup && new Drafter(this.tokens, lookup);
    this.meter = job.thinking && new ThoughtMeter(job.thinking);
    if (job.scoresPrompt && generated.length === 0) this.promptLogprobs = [];
    for (const token of job.prompt) this.sampler.see(token, false);
    for (const token of generated) this.note(token);
    this.reported = this.tokens.length;
  }

  get firstLogits(): number {
    return this.generated === 0 && this.promptLogprobs ? this.promptLogprobs.length : this.tokens.length - 1;
  }

  get repeatable(): boolean {
    return this.job.repeatable ?? false;
  }

  get blocked(): boolean {
    return this.held !== undefined;
  }

  /** Its first token has not been reported. */
  get unheard(): boolean {
    return this.reported === this.job.prompt.length;
  }

  admitted(cachedTokens: number): boolean {
    if (this.admission !== undefined) return false;
    this.admission = { cachedTokens, queuedMs: performance.now() - this.submitted };
    return true;
  }

  draft(limit: number, odds: number): Draft {
    return this.drafter?.draft(Math.min(limit, this.job.maxTokens - this.generated - 1), odds) ?? noDraft;
  }

  /** The tokens to feed the model. */
  slice(start: number, end: number): number[] {
    return [...this.job.prompt.slice(start, end), ...this.tokens.slice(Math.max(start, this.job.prompt.length), end)];
  }

  /** Scores the prompt token after `position`. */
  scoring(logits: Handle, position: number): Pick {
    const given = this.tokens[position + 1];
    return { sampler: this.sampler, logits, position, given, alternatives: this.job.logprobs ?? 0 };
  }

  scored({ logprobs }: Picked): void {
    if (logprobs !== undefined) this.promptLogprobs?.push(logprobs);
  }

  /** How to pick the next token. If its mask takes longer than `patience` milliseconds, the logits are held instead. */
  picking(logits: Handle, patience: number): Pick | undefined {
    if (!this.maskReady(patience)) {
      this.held ??= this.sampler.hold(logits);
      return undefined;
    }
    this.held = undefined;
    return {
      sampler: this.sampler,
      logits,
      position: this.generated,
      mask: this.matcher?.mask(this.ends),
      bansEnds: this.generated < this.job.minTokens,
      alternatives: this.job.logprobs,
      given: this.closing()[0],
    };
  }

  /** Takes the picked token, and then all that must follow it. Those need no logits, unless they need logprobs. */
  picked({ token, logprobs }: Picked): void {
    if (this.job.maxTokens === 0) this.finish = "length";
    else if (token === undefined) throw new Error("No token is possible: all are masked, or the model's output is NaN");
    else this.append(token);
    if (logprobs !== undefined && this.job.maxTokens > 0) this.logprobs.push(logprobs);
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
      logprobs: this.job.logprobs === undefined ? undefined : this.logprobs,
      ...(this.unheard && this.admission),
      promptLogprobs: this.promptLogprobs,
      finish: this.finish,
    };
    this.reported = this.tokens.length;
    this.logprobs = [];
    this.promptLogprobs = undefined;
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

  private maskReady(patience: number): boolean {
    if (this.matcher === undefined && this.grammar !== undefined) {
      if (!this.grammar.matcher.wait(patience)) return false;
      this.matcher = this.grammar.matcher.clone();
      for (const token of this.tokens.slice(this.job.prompt.length)) this.matcher.consume(token);
      if (this.generated > 0) this.matcher.startMask();
    }
    return this.matcher?.wait(patience) ?? true;
  }

  /** The tokens that close a spent thought. They wait while the grammar is inside a character or a call. */
  private closing(): readonly number[] {
    const due = this.meter?.due ?? [];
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
    this.meter?.see(token);
    this.drafter?.advance();
  }
}

import { type Pick, sample } from "../../ffi/sampler.ts";
import type { Handle } from "../../ffi/symbols.ts";
import { Attribute, Tokenizer, tokenTable } from "../../ffi/tokenizer.ts";
import type { Job } from "../protocol/job.ts";
import type { Update } from "../protocol/messages.ts";
import type { EngineStats } from "../protocol/stats.ts";
import { Tenants } from "./kv-cache/cache-salts.ts";
import { commonPrefix } from "./kv-cache/common-prefix.ts";
import { PrefixCache } from "./kv-cache/prefix-cache.ts";
import { turnBoundaries } from "./kv-cache/turn-boundaries.ts";
import type { Loaded } from "./model-loader/load.ts";
import { LiveSequence } from "./model-runner/sequence.ts";
import type { Profile } from "./profile.ts";
import type { Feed } from "./scheduler/batch.ts";
import { Pace } from "./scheduler/cost-model.ts";
import { Scheduler } from "./scheduler/scheduler.ts";
import { Grammars } from "./structured-output/compiled-grammars.ts";

/** A feed, and where its first token is in the forward pass. */
interface Fed {
  readonly feed: Feed<LiveSequence>;
  readonly offset: number;
}

/** A sequence with the logits for its next token. */
interface Turn {
  readonly sequence: LiveSequence;
  readonly logits: Handle;
  readonly fed?: Fed;
}

type Send = (updates: Update[]) => void;

/** How long a step waits for masks in all. A sequence whose mask is slower sits out, and delays nobody. */
const maskPatienceMs = 10;

/** Runs jobs on one model, a step at a time. */
export class Engine {
  private readonly sequences = new Map<number, LiveSequence>();
  private readonly scheduler: Scheduler<LiveSequence>;
  private readonly attributes: Uint16Array;
  private readonly failures = new Map<LiveSequence, string>();
  private readonly tenants = new Tenants();
  private grammars: Grammars | undefined;
  private lastFlush = 0;

  constructor(
    private readonly loaded: Loaded,
    private readonly pace: Pace = new Pace(loaded.kernels),
  ) {
    this.scheduler = new Scheduler(new PrefixCache(loaded.context, loaded.policy), loaded.limits);
    this.attributes = tokenTable(loaded.model).attributes;
  }

  /** Whether a step has anything to do. */
  get busy(): boolean {
    return this.sequences.values().some((sequence) => !sequence.paused);
  }

  get stats(): EngineStats {
    return this.scheduler.stats;
  }

  useMarkers(tokens: readonly number[]): void {
    this.grammars = new Grammars(Tokenizer.create(this.loaded.model, tokens));
  }

  submit(id: number, job: Job, generated: readonly number[]): void {
    if (job.grammar !== undefined && this.grammars === undefined) throw new Error("A grammar came before the markers");
    const isControl = (token: number): boolean => ((this.attributes[token] ?? 0) & Attribute.control) !== 0;
    const sequence = new LiveSequence(id, job, generated, {
      vocabularySize: this.attributes.length,
      boundaries: this.loaded.policy.stateful ? turnBoundaries(job.prompt, isControl) : [],
      grammar: job.grammar === undefined ? undefined : this.grammars?.lease(job.grammar),
      lookup: this.loaded.lookup,
      alias: job.cacheSalt === undefined ? undefined : this.tenants.alias(job.cacheSalt, job.prompt[0]),
    });
    this.sequences.set(id, sequence);
    this.scheduler.add(sequence);
  }

  pause(id: number, paused: boolean): void {
    const sequence = this.sequences.get(id);
    if (sequence !== undefined) sequence.paused = paused;
  }

  cancel(id: number): void {
    const sequence = this.sequences.get(id);
    if (sequence === undefined) return;
    this.sequences.delete(id);
    this.failures.delete(sequence);
    this.scheduler.remove(sequence);
    sequence.free();
  }

  /** One forward pass. `send` gets its tokens before the cache is tidied, which can take a while. */
  step(profile: Profile, send: Send): "worked" | "waited" {
    profile.lap("between");
    const feeds = this.scheduler.plan(this.pace);
    const batch = this.feed(feeds);
    profile.lap("plan");
    if (feeds.length > 0) {
      profile.count(this.loaded.context.fed);
      this.loaded.context.decode();
      this.pace.observe(feeds, profile.lap("forward"));
    }
    this.score(batch);
    const turns = this.firstTurns(batch);
    this.pick(turns);
    profile.lap("pick");
    this.scheduler.record(feeds);
    this.report(turns, send);
    profile.lap("report");
    return feeds.length > 0 ? "worked" : "waited";
  }

  /** Sends every token that has not been sent. */
  flush(send: Send): void {
    const updates: Update[] = [];
    for (const [id, sequence] of this.sequences) {
      const [progress, failure] = [sequence.report(), this.failures.get(sequence)];
      if (failure !== undefined) updates.push({ id, failure });
      else if (progress !== undefined) updates.push({ id, progress });
    }
    if (updates.length === 0) return;
    this.lastFlush = performance.now();
    send(updates);
  }

  private feed(feeds: readonly Feed<LiveSequence>[]): Fed[] {
    const { context } = this.loaded;
    return feeds.map((feed) => {
      const { sequence, slot, start, end, draft } = feed;
      const { firstLogits } = sequence;
      const fed = { feed, offset: context.fed };
      let position = start;
      for (const token of [...sequence.slice(start, end), ...draft]) {
        context.feed(token, slot, position, position++ >= firstLogits);
      }
      return fed;
    });
  }

  private logits({ feed, offset }: Fed, position: number): Handle {
    return this.loaded.context.logits(offset + position - feed.start);
  }

  private score(batch: readonly Fed[]): void {
    for (const fed of batch) {
      const { sequence, end } = fed.feed;
      const picks: Pick[] = [];
      for (let position = sequence.firstLogits; position < Math.min(end, sequence.tokens.length - 1); position++) {
        picks.push(sequence.scoring(this.logits(fed, position), position));
      }
      if (picks.length > 0) for (const picked of sample(this.loaded.threads, picks)) sequence.scored(picked);
    }
  }

  private firstTurns(batch: readonly Fed[]): Turn[] {
    const turns = batch.flatMap((fed) => this.nextTurn(fed) ?? []);
    for (const sequence of this.sequences.values()) {
      if (sequence.held !== undefined) turns.push({ sequence, logits: sequence.held });
    }
    return turns;
  }

  /** There are logits for the next token if the pass was fed exactly the tokens that the sequence now has. */
  private nextTurn(fed: Fed): Turn | undefined {
    const { sequence, end, draft } = fed.feed;
    const { tokens } = sequence;
    if (end + commonPrefix(draft, tokens, end) < tokens.length) return undefined;
    return { sequence, logits: this.logits(fed, tokens.length - 1), fed };
  }

  /**
   * A token is picked in the same way whether or not it was drafted. A right guess only means that the logits after
   * it are at hand, so the sequence gets another turn. That is why speculation cannot change an answer.
   */
  private pick(first: readonly Turn[]): void {
    const deadline = performance.now() + maskPatienceMs;
    for (let turns = first; turns.length > 0; ) {
      const ready = turns.flatMap((turn) => {
        const patience = turn.sequence.blocked ? 0 : deadline - performance.now();
        const pick = this.attempt(turn.sequence, () => turn.sequence.picking(turn.logits, patience));
        return pick === undefined ? [] : [{ ...turn, pick }];
      });
      const picks = sample(
        this.loaded.threads,
        ready.map(({ pick }) => pick),
      );
      turns = ready.flatMap(({ sequence, fed }, index) => {
        this.attempt(sequence, () => sequence.picked(picks[index] ?? { token: undefined }));
        const goesOn = fed !== undefined && sequence.finish === undefined && !this.failures.has(sequence);
        return (goesOn && this.nextTurn(fed)) || [];
      });
    }
  }

  /** What goes wrong for one sequence, such as a grammar's work limit, fails that one alone. */
  private attempt<T>(sequence: LiveSequence, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      this.failures.set(sequence, (error as Error).message);
      return undefined;
    }
  }

  private report(turns: readonly Turn[], send: Send): void {
    const over = turns.filter(({ sequence }) => this.failures.has(sequence) || sequence.finish !== undefined);
    const urgent = over.length > 0 || turns.some(({ sequence }) => sequence.unheard);
    if (urgent || performance.now() - this.lastFlush >= this.loaded.reportEveryMs) this.flush(send);
    for (const { sequence } of over) this.cancel(sequence.id);
  }
}

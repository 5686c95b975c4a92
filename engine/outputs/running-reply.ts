// A reply in progress: submits its choices as memory allows, reads their sequences, and counts their usage.

import type { DroppedKeyword } from "../chat/request.ts";
import type { EngineClient, SequenceHandle } from "../client/engine-client.ts";
import { type Caller, originOf } from "../inputs/caller.ts";
import { type RequestMetrics, Siblings, type Stopwatch } from "../metrics/request-metrics.ts";
import type { Origin, Progress, TokenLogprobs } from "../protocol/job.ts";
import { type ChoicePlan, ChoiceReader } from "./choice-reader.ts";
import type { Reply, ReplyEvent, Timing, Usage } from "./event.ts";
import { choiceBytes, eventBytes } from "./memory-costs.ts";

export interface ReplyPlan {
  readonly kind: "chat" | "completion";
  readonly choices: number;
  readonly prompts: Reply["prompts"];
  /** In order of prompt, and then of choice. Each is made only when its turn is near. */
  readonly plans: Iterator<ChoicePlan, undefined>;
  readonly dropped?: readonly DroppedKeyword[];
}

export interface ReplyEngine {
  readonly client: EngineClient;
  readonly metrics: RequestMetrics;
  readonly arrived: number;
  /** Called when the reply has no job in the engine, and will submit no more. */
  readonly onOver?: () => void;
}

/** A prompt's logprobs. Its first choice computes them, and the others wait for that. */
interface PromptScores {
  logprobs?: readonly TokenLogprobs[];
  readonly waiting: Lane[];
}

interface Lane {
  readonly sequence: SequenceHandle;
  readonly reader: ChoiceReader;
  readonly stopwatch: Stopwatch;
  readonly bytes: number;
  readonly scores: PromptScores | undefined;
}

/** Twice the most that an engine runs at once, so that a freed slot always finds one waiting. */
const MOST_LANES = 512;

/**
 * Runs a request's choices and merges their events. A sequence is asked for more only while somebody waits in
 * `next`, which is how a slow client pauses its own sequences and nobody else's.
 */
export class RunningReply implements Reply {
  readonly choices: number;
  readonly prompts: Reply["prompts"];
  readonly dropped: ReplyPlan["dropped"];
  timing: Timing | undefined;
  /** The choices that have been submitted and are not over. */
  private readonly lanes = new Set<Lane>();
  /** Those of them with no read under way. */
  private idle: Lane[] = [];
  private submitted = 0;
  private upcoming: ChoicePlan | undefined;
  private scores: PromptScores | undefined;
  private siblings: Siblings | undefined;
  private readonly origin: Origin;
  /** Of the choices that are over. */
  private readonly spent: { -readonly [Key in keyof Usage]: number };
  private events: ReplyEvent[] = [];
  private failure: { readonly error: unknown } | undefined;
  private wake: (() => void) | undefined;

  constructor(
    private readonly engine: ReplyEngine,
    private readonly plan: ReplyPlan,
    private readonly caller: Caller,
  ) {
    caller.prepared();
    caller.signal.throwIfAborted();
    engine.metrics.rendered(plan.kind, engine.arrived);
    this.choices = plan.choices;
    this.prompts = plan.prompts;
    this.dropped = plan.dropped;
    this.origin = originOf(caller);
    const promptTokens = plan.prompts.reduce((sum, { tokens }) => sum + tokens.length, 0);
    this.spent = { promptTokens, cachedTokens: 0, outputTokens: 0, reasoningTokens: 0 };
    this.upcoming = plan.plans.next().value;
    engine.metrics.heldBack += plan.choices;
    caller.signal.addEventListener("abort", this.abort);
    this.submit();
    if (this.failure) throw this.failure.error;
  }

  get usage(): Usage {
    const usage = { ...this.spent };
    for (const { reader } of this.lanes) addUsage(usage, reader);
    return usage;
  }

  async next(): Promise<readonly ReplyEvent[] | undefined> {
    while (this.events.length === 0) {
      this.submit();
      if (this.failure) throw this.failure.error;
      if (this.lanes.size === 0) return undefined;
      for (const lane of this.idle) this.read(lane);
      this.idle = [];
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    const { events } = this;
    this.events = [];
    this.caller.holdOutput(eventBytes(events));
    return events;
  }

  cancel(): void {
    this.fail(new DOMException("The request was cancelled.", "AbortError"), "abort");
  }

  private readonly abort = (): void => this.fail(this.caller.signal.reason, "abort");

  /** One choice always runs. */
  private submit(): void {
    const { client, metrics, arrived } = this.engine;
    for (let plan = this.upcoming; plan && this.lanes.size < MOST_LANES; plan = this.upcoming) {
      const { job } = plan;
      const bytes = choiceBytes(job);
      if (this.lanes.size > 0 && !this.caller.mayHold(bytes)) return;
      this.caller.hold(bytes);
      if (this.failure) return;
      if (job.choice === 0) {
        this.scores = job.scoresPrompt ? { waiting: [] } : undefined;
        this.siblings = new Siblings(this.choices / this.prompts.length, job.maxTokens);
      }
      const { scores, origin } = this;
      const reader = new ChoiceReader(this.submitted++, plan);
      const stopwatch = metrics.watch(reader, job.prompt.length, arrived, this.siblings);
      const sequence = client.submit({ ...job, scoresPrompt: job.scoresPrompt && job.choice === 0, origin });
      const lane = { sequence, reader, stopwatch, bytes, scores };
      metrics.heldBack--;
      this.lanes.add(lane);
      (scores && job.choice > 0 && !scores.logprobs ? scores.waiting : this.idle).push(lane);
      this.upcoming = this.plan.plans.next().value;
    }
  }

  private read(lane: Lane): void {
    lane.sequence.next().then(
      (progress) => this.record(lane, progress),
      (error) => this.fail(error),
    );
  }

  private record(lane: Lane, progress: Progress | undefined): void {
    if (this.failure) return;
    const { reader, scores } = lane;
    try {
      if (!progress) throw new Error("The engine dropped the request before it finished.");
      if (!reader.started) lane.stopwatch.firstToken(progress);
      this.timing ??= { queueMs: progress.queuedMs ?? 0, firstTokenMs: performance.now() - this.engine.arrived };
      if (scores && !scores.logprobs) {
        scores.logprobs = progress.promptLogprobs ?? [];
        this.idle.push(...scores.waiting.splice(0));
      }
      reader.read(scores ? { ...progress, promptLogprobs: scores.logprobs } : progress, this.events);
    } catch (error) {
      this.fail(error);
      return;
    }
    if (reader.finished) {
      // After a stop string the engine is still generating.
      lane.sequence.cancel();
      lane.stopwatch.finish(reader.cut ? "length" : "stop");
      addUsage(this.spent, reader);
      this.lanes.delete(lane);
      this.caller.hold(-lane.bytes);
      if (this.lanes.size === 0 && !this.upcoming) {
        this.caller.signal.removeEventListener("abort", this.abort);
        this.engine.onOver?.();
      }
    } else {
      this.idle.push(lane);
    }
    this.wake?.();
  }

  private fail(error: unknown, outcome: "abort" | "error" = "error"): void {
    if (this.failure) return;
    this.failure = { error };
    this.upcoming = undefined;
    this.caller.signal.removeEventListener("abort", this.abort);
    this.engine.metrics.heldBack -= this.choices - this.submitted;
    this.engine.metrics.outcomes[outcome] += this.choices - this.submitted;
    for (const { sequence, stopwatch } of this.lanes) {
      sequence.cancel();
      stopwatch.finish(outcome);
    }
    this.engine.onOver?.();
    this.wake?.();
  }
}

function addUsage(usage: Record<keyof Usage, number>, reader: ChoiceReader): void {
  usage.outputTokens += reader.outputTokens;
  usage.reasoningTokens += reader.plan.parser.reasoningTokens;
  if (reader.plan.job.choice === 0) usage.cachedTokens += reader.cachedTokens;
}

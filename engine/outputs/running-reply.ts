// A reply in progress: reads the sequences of all its choices, and counts their usage.

import type { DroppedKeyword } from "../chat/request.ts";
import type { EngineClient, SequenceHandle } from "../client/engine-client.ts";
import type { RequestMetrics, Stopwatch } from "../metrics/request-metrics.ts";
import type { Progress } from "../protocol/job.ts";
import { type ChoicePlan, ChoiceReader } from "./choice-reader.ts";
import type { Reply, ReplyEvent, Usage } from "./event.ts";

interface Lane {
  readonly sequence: SequenceHandle;
  readonly reader: ChoiceReader;
  readonly stopwatch: Stopwatch;
}

/**
 * Runs a request's choices and merges their events. A sequence is asked for more only while somebody waits in
 * `next`, which is how a slow client pauses its own sequences and nobody else's.
 */
export class RunningReply implements Reply {
  private readonly lanes: readonly Lane[];
  /** The unfinished lanes with no read under way. */
  private idle: Lane[];
  private unfinished: number;
  private events: ReplyEvent[] = [];
  private failure: { readonly error: unknown } | undefined;
  private wake: (() => void) | undefined;

  constructor(
    { client, metrics, arrived }: { client: EngineClient; metrics: RequestMetrics; arrived: number },
    plans: readonly ChoicePlan[],
    private readonly signal: AbortSignal,
    readonly dropped?: readonly DroppedKeyword[],
  ) {
    signal.throwIfAborted();
    this.lanes = plans.map((plan, choice) => {
      const reader = new ChoiceReader(choice, plan);
      const stopwatch = metrics.watch(reader, plan.job.prompt.length, arrived);
      return { sequence: client.submit(plan.job), reader, stopwatch };
    });
    this.idle = [...this.lanes];
    this.unfinished = plans.length;
    signal.addEventListener("abort", this.cancel);
  }

  get choices(): number {
    return this.lanes.length;
  }

  get usage(): Usage {
    const usage = { promptTokens: 0, cachedTokens: 0, outputTokens: 0, reasoningTokens: 0 };
    for (const { reader } of this.lanes) {
      usage.outputTokens += reader.outputTokens;
      usage.reasoningTokens += reader.plan.parser.reasoningTokens;
      if (reader.plan.job.choice > 0) continue;
      usage.promptTokens += reader.plan.job.prompt.length;
      usage.cachedTokens += reader.cachedTokens;
    }
    return usage;
  }

  async next(): Promise<readonly ReplyEvent[] | undefined> {
    while (this.events.length === 0) {
      if (this.failure) throw this.failure.error;
      if (this.unfinished === 0) return undefined;
      for (const lane of this.idle) this.read(lane);
      this.idle = [];
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    const { events } = this;
    this.events = [];
    return events;
  }

  readonly cancel = (): void => this.fail(new DOMException("The request was cancelled.", "AbortError"), "abort");

  private read(lane: Lane): void {
    lane.sequence.next().then(
      (progress) => this.record(lane, progress),
      (error) => this.fail(error),
    );
  }

  private record(lane: Lane, progress: Progress | undefined): void {
    if (this.failure) return;
    try {
      if (!progress) throw new Error("The engine dropped the request before it finished.");
      if (!lane.reader.started) lane.stopwatch.firstToken(progress);
      lane.reader.read(progress, this.events);
    } catch (error) {
      this.fail(error);
      return;
    }
    if (lane.reader.finished) {
      // After a stop string the engine is still generating.
      lane.sequence.cancel();
      lane.stopwatch.finish(lane.reader.cut ? "length" : "stop");
      if (--this.unfinished === 0) this.signal.removeEventListener("abort", this.cancel);
    } else {
      this.idle.push(lane);
    }
    this.wake?.();
  }

  private fail(error: unknown, outcome: "abort" | "error" = "error"): void {
    this.failure ??= { error };
    this.signal.removeEventListener("abort", this.cancel);
    for (const { sequence, stopwatch } of this.lanes) {
      sequence.cancel();
      stopwatch.finish(outcome);
    }
    this.wake?.();
  }
}

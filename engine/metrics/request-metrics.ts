// Token counts and latencies of requests, such as time to first token, measured in the server process.

import { Histogram } from "./histogram.ts";

// vLLM's buckets, in seconds, so that both servers' series can be summed.
const FIRST_TOKEN = [
  0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560,
];
const NEXT_TOKEN = [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80];
const REQUEST = [0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680];
const RENDER = [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
const CHOICES = [1, 2, 5, 10, 20];

/** 1, 2, 5, 10, 20, 50 and so on. */
function roundCounts(most: number): number[] {
  const decades = Array.from({ length: `${most}`.length }, (_, power) => 10 ** power);
  return decades.flatMap((decade) => [decade, 2 * decade, 5 * decade]).filter((count) => count <= most);
}

export type Outcome = "stop" | "length" | "abort" | "error";

/** A sequence's tokens so far. It is read only when /metrics is scraped, so counting costs nothing per token. */
export interface Output {
  readonly outputTokens: number;
}

/** Records the latencies of one sequence. */
export interface Stopwatch {
  firstToken(facts: { readonly cachedTokens?: number; readonly queuedMs?: number }): void;
  /** Only the first call counts. */
  finish(outcome: Outcome): void;
}

/** The choices of one prompt. */
export class Siblings {
  /** Of those that have finished. */
  finished = 0;
  longest = 0;

  constructor(
    readonly choices = 1,
    readonly maxTokens?: number,
  ) {}
}

/** One model's token counts and latencies since the server started. Each choice of a request counts as one. */
export class RequestMetrics {
  promptTokens = 0;
  cachedTokens = 0;
  /** The sequences that wait in this process, because their request has enough in the engine. */
  heldBack = 0;
  readonly outcomes: Record<Outcome, number> = { stop: 0, length: 0, abort: 0, error: 0 };
  readonly seconds = {
    firstToken: new Histogram(FIRST_TOKEN),
    betweenTokens: new Histogram(NEXT_TOKEN),
    meanPerToken: new Histogram(NEXT_TOKEN),
    whole: new Histogram(REQUEST),
    queue: new Histogram(REQUEST),
    prefill: new Histogram(REQUEST),
    decode: new Histogram(REQUEST),
    inference: new Histogram(REQUEST),
  };
  /** From arrival until the prompt is tokens. */
  readonly renderSeconds = { chat: new Histogram(RENDER), completion: new Histogram(RENDER) };
  readonly choices = new Histogram(CHOICES);
  readonly lengths: Readonly<Record<"prompt" | "computed" | "output" | "longestOutput" | "maxTokens", Histogram>>;
  private readonly running = new Set<Output>();
  private finishedTokens = 0;

  constructor(
    contextLength: number,
    private readonly now: () => number = () => performance.now(),
  ) {
    const tokens = (): Histogram => new Histogram(roundCounts(contextLength));
    this.lengths = {
      prompt: tokens(),
      computed: tokens(),
      output: tokens(),
      longestOutput: tokens(),
      maxTokens: tokens(),
    };
  }

  get outputTokens(): number {
    return this.running.values().reduce((sum, output) => sum + output.outputTokens, this.finishedTokens);
  }

  rendered(kind: keyof RequestMetrics["renderSeconds"], arrived: number): void {
    this.renderSeconds[kind].observe((this.now() - arrived) / 1000);
  }

  /** `arrived` is when the request came in, before its prompt was rendered. */
  watch(output: Output, promptTokens: number, arrived: number, siblings = new Siblings()): Stopwatch {
    const { seconds, lengths } = this;
    const since = (moment: number): number => Math.max(0, this.now() - moment) / 1000;
    const submitted = this.now();
    let [admitted, first, cached] = [submitted, submitted, 0];
    this.running.add(output);
    return {
      firstToken: ({ cachedTokens = 0, queuedMs = 0 }) => {
        [admitted, first, cached] = [submitted + queuedMs, this.now(), cachedTokens];
        this.promptTokens += promptTokens;
        this.cachedTokens += cachedTokens;
        seconds.firstToken.observe(since(arrived));
        seconds.queue.observe(queuedMs / 1000);
        seconds.prefill.observe(since(admitted));
      },
      finish: (outcome) => {
        if (!this.running.delete(output)) return;
        this.finishedTokens += output.outputTokens;
        this.outcomes[outcome]++;
        if (outcome === "abort" || outcome === "error") return;
        lengths.prompt.observe(promptTokens);
        lengths.computed.observe(promptTokens - cached);
        lengths.output.observe(output.outputTokens);
        if (siblings.maxTokens) lengths.maxTokens.observe(siblings.maxTokens);
        siblings.longest = Math.max(siblings.longest, output.outputTokens);
        if (++siblings.finished === siblings.choices) {
          lengths.longestOutput.observe(siblings.longest);
          this.choices.observe(siblings.choices);
        }
        seconds.whole.observe(since(arrived));
        seconds.inference.observe(since(admitted));
        seconds.decode.observe(since(first));
        const gaps = output.outputTokens - 1;
        if (gaps < 1) return;
        seconds.meanPerToken.observe(since(first) / gaps);
        seconds.betweenTokens.observe(since(first) / gaps, gaps);
      },
    };
  }
}

// Token counts and latencies of requests, such as time to first token, measured in the server process.

import { Histogram } from "./histogram.ts";

// vLLM's buckets, in seconds, so that both servers' series can be summed.
const FIRST_TOKEN = [
  0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560,
];
const NEXT_TOKEN = [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80];
const REQUEST = [0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680];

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
  readonly lengths: { readonly prompt: Histogram; readonly output: Histogram };
  private readonly running = new Set<Output>();
  private finishedTokens = 0;

  constructor(
    contextLength: number,
    private readonly now: () => number = () => performance.now(),
  ) {
    const bounds = roundCounts(contextLength);
    this.lengths = { prompt: new Histogram(bounds), output: new Histogram(bounds) };
  }

  get outputTokens(): number {
    return this.running.values().reduce((sum, output) => sum + output.outputTokens, this.finishedTokens);
  }

  /** `arrived` is when the request came in, before its prompt was rendered. */
  watch(output: Output, promptTokens: number, arrived: number): Stopwatch {
    const { seconds, lengths } = this;
    const since = (moment: number): number => Math.max(0, this.now() - moment) / 1000;
    const submitted = this.now();
    let [admitted, first] = [submitted, submitted];
    this.running.add(output);
    return {
      firstToken: ({ cachedTokens = 0, queuedMs = 0 }) => {
        [admitted, first] = [submitted + queuedMs, this.now()];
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
        lengths.output.observe(output.outputTokens);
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

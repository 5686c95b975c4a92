// Turns the outcomes of a load into figures, under the names and definitions of `vllm bench serve`.

import type { Load, Outcomes } from "./run-load.ts";
import { gaps, type Spread, spreadOf, sum } from "./statistics.ts";
import type { TimedReply } from "./timed-reply.ts";

/** A figure is null if the server did not give what it takes. */
export interface Totals {
  readonly duration: number;
  readonly completed: number;
  readonly failed: number;
  /** Replies with fewer tokens than were asked for, and with more. */
  readonly short: number;
  readonly long: number;
  readonly total_input_tokens: number | null;
  readonly total_cached_tokens: number | null;
  readonly total_output_tokens: number | null;
  readonly request_throughput: number;
  readonly output_throughput: number | null;
  readonly total_token_throughput: number | null;
  readonly tokens_per_arrival: number | null;
  readonly max_concurrent_requests: number;
}

export type Latency = "ttft" | "tpot" | "itl" | "e2el" | "client_queue_time";

export interface Summary {
  readonly totals: Totals;
  readonly latencies: ReadonlyMap<Latency, Spread | undefined>;
  /** How many failed for each reason, the commonest first. */
  readonly errors: readonly { readonly message: string; readonly count: number }[];
  /** What a reader must know before comparing the figures. */
  readonly warnings: readonly string[];
}

/** Chunks that came in one read are one arrival. Gaps of zero would flatter a server that sends in bursts. */
const arrivalsOf = (reply: TimedReply): number[] => [...new Set(reply.arrivals)];

function totalsOf({ durationMs, completed, failures, mostAtOnce }: Outcomes): Totals {
  const duration = durationMs / 1000;
  const replies = completed.map(({ reply }) => reply);
  function total(field: "promptTokens" | "outputTokens" | "cachedTokens"): number | null {
    const counts = replies.flatMap((reply) => reply[field] ?? []);
    // Some servers leave out a cached count of zero.
    return counts.length > 0 && (counts.length === replies.length || field === "cachedTokens") ? sum(counts) : null;
  }
  const [input, output] = [total("promptTokens"), total("outputTokens")];
  const surplus = completed.map(({ reply, askedTokens }) => (reply.outputTokens ?? askedTokens) - askedTokens);
  const arrivals = sum(replies.map((reply) => arrivalsOf(reply).length));
  return {
    duration,
    completed: completed.length,
    failed: failures.length,
    short: surplus.filter((tokens) => tokens < 0).length,
    long: surplus.filter((tokens) => tokens > 0).length,
    total_input_tokens: input,
    total_cached_tokens: total("cachedTokens"),
    total_output_tokens: output,
    request_throughput: completed.length / duration,
    output_throughput: output === null ? null : output / duration,
    total_token_throughput: input === null || output === null ? null : (input + output) / duration,
    tokens_per_arrival: output === null || arrivals === 0 ? null : output / arrivals,
    max_concurrent_requests: mostAtOnce,
  };
}

/** Below this, the odd token with no text of its own is no reason to warn. */
const GATHERED = 1.2;

function warningsOf(totals: Totals, load: Load): string[] {
  const { completed, failed, short, long, tokens_per_arrival: gathered } = totals;
  const unfinished = load.requests - completed - failed;
  return [
    unfinished > 0 && `The run was stopped with ${unfinished} requests unfinished, so the throughput is too low.`,
    failed > 0 && `${failed} of ${load.requests} requests failed. They count in the duration, and in nothing else.`,
    short > 0 &&
      `${short} of ${completed} replies were shorter than asked for, so the server did less work. It may not heed ignore_eos, or its context may be full.`,
    long > 0 && `${long} of ${completed} replies were longer than asked for.`,
    completed > 0 &&
      totals.total_output_tokens === null &&
      "The server left usage out of replies, so their tokens are not counted, and short ones are not found.",
    gathered !== null &&
      gathered >= GATHERED &&
      `Tokens arrived ${gathered.toFixed(1)} at a time. ITL is the gap between arrivals, so compare speeds by TPOT.`,
  ].filter((warning) => warning !== false);
}

export function summarize(outcomes: Outcomes, load: Load): Summary {
  const replies = outcomes.completed.map(({ reply }) => reply);
  const latencies = new Map<Latency, Spread | undefined>([
    ["ttft", spreadOf(replies.map((reply) => reply.firstTokenMs))],
    ["tpot", spreadOf(replies.flatMap((reply) => reply.perTokenMs ?? []))],
    ["itl", spreadOf(replies.flatMap((reply) => gaps(arrivalsOf(reply))))],
    ["e2el", spreadOf(replies.map((reply) => reply.endToEndMs))],
  ]);
  // Under both limits, an overloaded server's backlog builds up in the client, where no other figure shows it.
  if (Number.isFinite(load.perSecond) && Number.isFinite(load.clients)) {
    latencies.set("client_queue_time", spreadOf(outcomes.completed.map(({ queuedMs }) => queuedMs)));
  }
  const errors = [...Map.groupBy(outcomes.failures, ({ message }) => message)]
    .map(([message, { length }]) => ({ message, count: length }))
    .sort((a, b) => b.count - a.count);
  const totals = totalsOf(outcomes);
  return { totals, latencies, errors, warnings: warningsOf(totals, load) };
}

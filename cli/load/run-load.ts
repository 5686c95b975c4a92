// Sends a planned load to a server, and gives the outcome of each request.

import { type Endpoint, RequestFailure } from "../client/endpoint.ts";
import type { Clock } from "./clock.ts";
import { arrivalTimes, paced } from "./pace.ts";
import { type Lengths, makePrompts, type Prompt } from "./prompts.ts";
import { seededIntegers } from "./random.ts";
import { type TimedReply, timedReply } from "./timed-reply.ts";

export interface Load {
  readonly route: "/completions" | "/chat/completions";
  /** The model, and the other fields of every request. */
  readonly fields: object;
  readonly requests: number;
  readonly lengths: Lengths;
  /** These three may be infinite. */
  readonly clients: number;
  readonly perSecond: number;
  readonly burstiness: number;
  readonly seed: number;
  /** Loads whose labels do not overlap share no prefix. One takes `requests + 1` of them, from this one. */
  readonly firstLabel: number;
  readonly timeoutMs: number;
}

export interface Completed {
  readonly reply: TimedReply;
  readonly askedTokens: number;
  readonly queuedMs: number;
}

export interface Outcomes {
  readonly durationMs: number;
  readonly completed: readonly Completed[];
  readonly failures: readonly RequestFailure[];
  readonly mostAtOnce: number;
}

/** If the endpoint's signal stops it, the requests that were under way are left out. */
export async function runLoad(endpoint: Endpoint, load: Load, clock: Clock, onEnd?: () => void): Promise<Outcomes> {
  const { route, requests, clients } = load;
  const between = seededIntegers(load.seed);
  const prompts = makePrompts(requests, load.lengths, between, load.firstLabel);
  const dueMs = arrivalTimes(requests, load.perSecond, load.burstiness, between);
  const completed: Completed[] = [];
  const failures: RequestFailure[] = [];
  let [running, mostAtOnce] = [0, 0];

  async function ask({ text, outputTokens }: Prompt, queuedMs: number): Promise<void> {
    const input = route === "/completions" ? { prompt: text() } : { messages: [{ role: "user", content: text() }] };
    const signal = AbortSignal.any([
      AbortSignal.timeout(load.timeoutMs),
      ...(endpoint.signal ? [endpoint.signal] : []),
    ]);
    mostAtOnce = Math.max(mostAtOnce, ++running);
    try {
      const body = { ...input, max_tokens: outputTokens, ...load.fields };
      const reply = await timedReply({ ...endpoint, signal }, route, body, { clock });
      if (reply.endedAt === reply.sentAt && reply.arrivals.length === 0) {
        throw new RequestFailure("the stream had no output and no finish reason");
      }
      completed.push({ reply, askedTokens: outputTokens, queuedMs });
    } catch (error) {
      if (!(error instanceof RequestFailure)) throw error;
      if (!endpoint.signal?.aborted) failures.push(error);
    }
    running--;
    onEnd?.();
  }

  const began = clock.now();
  const jobs = prompts.map((prompt) => (queuedMs: number) => ask(prompt, queuedMs));
  await paced(jobs, { clients, dueMs, clock, signal: endpoint.signal });
  return { durationMs: clock.now() - began, completed, failures, mostAtOnce };
}

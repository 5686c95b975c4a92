// Sends one streamed request, and records when its output arrives and what the server counted.

import type { Endpoint } from "../client/endpoint.ts";
import { at, textOf } from "../client/json.ts";
import { finishOf, streamChunks } from "../client/stream.ts";
import { callsIn, thoughtIn } from "../client/turn.ts";
import { type Clock, realClock } from "./clock.ts";

/** Times are the clock's, in milliseconds. Counts come from `usage`, since a chunk may hold any number of tokens. */
export class TimedReply {
  /** Without thoughts and calls. */
  text = "";
  /** Of each chunk that has output. A role, a heartbeat or usage is not output. */
  readonly arrivals: number[] = [];
  /** The last output or the finish reason, whichever is later: the last tokens may have no text. */
  endedAt: number;
  promptTokens: number | undefined;
  outputTokens: number | undefined;
  cachedTokens: number | undefined;
  private hasFinished = false;

  constructor(readonly sentAt: number) {
    this.endedAt = sentAt;
  }

  /** Says whether the chunk had output. */
  record(chunk: unknown, now: number): boolean {
    const count = (...path: string[]): number | undefined => {
      const value = at(chunk, "usage", ...path);
      return typeof value === "number" ? value : undefined;
    };
    // A zero is the placeholder of a server that does not count.
    this.promptTokens = count("prompt_tokens") || this.promptTokens;
    this.outputTokens = count("completion_tokens") || this.outputTokens;
    this.cachedTokens = count("prompt_tokens_details", "cached_tokens") ?? this.cachedTokens;
    const delta = at(chunk, "choices", 0, "delta");
    const text = textOf(at(delta, "content") ?? at(chunk, "choices", 0, "text"));
    const hasOutput = text !== "" || thoughtIn(delta) !== "" || callsIn([delta]).length > 0;
    this.text += text;
    if (hasOutput) this.arrivals.push(now);
    if (hasOutput || (finishOf(chunk) && !this.hasFinished)) this.endedAt = now;
    this.hasFinished ||= finishOf(chunk) !== "";
    return hasOutput;
  }

  get firstTokenMs(): number {
    return (this.arrivals[0] ?? this.endedAt) - this.sentAt;
  }

  get endToEndMs(): number {
    return this.endedAt - this.sentAt;
  }

  /** The mean time of a token after the first. */
  get perTokenMs(): number | undefined {
    const later = (this.outputTokens ?? 0) - 1;
    return later > 0 && this.arrivals.length > 0 ? (this.endToEndMs - this.firstTokenMs) / later : undefined;
  }
}

/** Is called with the reply so far for each chunk of output, and ends the request by returning "stop". */
export type OnOutput = (reply: TimedReply) => "stop" | undefined;

export async function timedReply(
  endpoint: Endpoint,
  path: string,
  body: object,
  { clock = realClock, onOutput }: { readonly clock?: Clock; readonly onOutput?: OnOutput } = {},
): Promise<TimedReply> {
  const reply = new TimedReply(clock.now());
  for await (const chunks of streamChunks(endpoint, path, body)) {
    const now = clock.now();
    for (const chunk of chunks) if (reply.record(chunk, now) && onOutput?.(reply) === "stop") return reply;
  }
  return reply;
}

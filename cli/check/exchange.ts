// Sends one chat request, and folds its body or stream into a turn as a client would.

import { describeFailure, type Endpoint, type Received, send } from "../client/endpoint.ts";
import { at, listOf, parsed, sample } from "../client/json.ts";
import { eventsIn } from "../client/sse.ts";
import { fold, type Turn } from "../client/turn.ts";

export type ChatBody = Readonly<Record<string, unknown>>;

/** A request that got a turn. */
export interface Answered {
  readonly request: ChatBody;
  readonly streamed: boolean;
  readonly received: Received;
  /** A stream's data lines, without `data:`. */
  readonly events: readonly string[];
  /** The body, or each chunk. */
  readonly objects: readonly unknown[];
  /** The message, or each delta. */
  readonly parts: readonly unknown[];
  readonly turn: Turn;
}

/** A request that got none. It is `broken` if that is the server's failure, and not a refusal or a shortage of time. */
export interface Unanswered {
  readonly why: string;
  readonly broken: boolean;
  readonly received?: Received;
}

export type Exchange = Answered | Unanswered;

export const isAnswered = (exchange: Exchange | undefined): exchange is Answered =>
  exchange !== undefined && "turn" in exchange;

/** A gateway's trouble and a full queue say nothing of the server's wire format. */
export const isCrash = (status: number): boolean => status >= 500 && ![501, 502, 503, 504, 529].includes(status);

export async function exchange(endpoint: Endpoint, request: ChatBody): Promise<Exchange> {
  const received = await send(endpoint, "/chat/completions", JSON.stringify(request));
  if (typeof received === "string") return { why: received, broken: false };
  if (received.status !== 200) return { why: describeFailure(received), broken: isCrash(received.status), received };
  const streamed = request.stream === true;
  const events = streamed ? eventsIn(received.text) : [];
  const objects = (streamed ? events : [received.text]).map(parsed).filter((object) => object !== undefined);
  const error = objects.map((object) => at(object, "error")).find(Boolean);
  if (error) return { why: `an error after HTTP 200: ${sample(at(error, "message") ?? error)}`, broken: true };
  const choices = objects.flatMap((object) => listOf(at(object, "choices")));
  const parts = choices.map((choice) => at(choice, streamed ? "delta" : "message")).filter(Boolean);
  if (parts.length === 0) {
    return { why: `HTTP 200 with no ${streamed ? "delta" : "message"}: ${sample(received.text)}`, broken: true };
  }
  return { request, streamed, received, events, objects, parts, turn: fold(choices, parts, streamed) };
}

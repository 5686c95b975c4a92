// Streams a reply as server-sent events, with backpressure and heartbeats.

import type { ReplyEvent } from "../../engine/outputs/event.ts";
import { type ApiError, CLIENT_LEFT } from "./api-error.ts";
import type { Exchange } from "./exchange.ts";

/** Spells one reply's events in a dialect. Each method returns the wire events that are due. */
export interface Encoder<Event, Input = ReplyEvent> {
  encode(event: Input): readonly Event[];
  /** A valid event that says nothing, because some clients ignore or choke on SSE comments. */
  heartbeat(): readonly Event[];
  end(): readonly Event[];
  /** Whether it remembers all of the reply. */
  readonly keepsReply?: boolean;
  fail(error: ApiError): readonly Event[];
}

/** What a stream needs of a Reply. */
export interface EventSource<Input> {
  next(): Promise<readonly Input[] | undefined>;
  cancel(): void;
}

export class Streamed<Event, Input = unknown> {
  constructor(
    readonly reply: EventSource<Input>,
    readonly encoder: Encoder<Event, Input>,
  ) {}
}

/** `data`: bare data lines, and then `[DONE]`. `named`: each event under the name in its `type`. */
export type Framing = "data" | "named";

const HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache",
  "x-accel-buffering": "no",
};

/** Python's `splitlines` breaks at these characters, and Cohere's SDK ends a stream at any line with `[DONE]` in it. */
const HAZARDS = /[\u0085\u2028\u2029]|\[(?=DONE\])/g;
const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

function frames(events: readonly unknown[], framing: Framing): string {
  let text = "";
  for (const event of events) {
    if (framing === "named") text += `event: ${(event as { type: string }).type}\n`;
    text += `data: ${JSON.stringify(event).replace(HAZARDS, escaped)}\n\n`;
  }
  return text;
}

/** Makes one write a step, and reads the reply no faster than the client reads the response. */
export function sseResponse(
  { reply, encoder }: Streamed<unknown>,
  framing: Framing,
  heartbeatMs: number,
  exchange: Exchange,
): Response {
  let state: "sent" | "waiting" | "quiet" | "over" = "sent";
  let timer: ReturnType<typeof setInterval>;
  let unwatch = exchange.watch("answer");
  exchange.admission.keepsOutput = encoder.keepsReply === true;

  /** The last write has an outcome. */
  async function nextWrite(): Promise<{ text: string; outcome?: number | ApiError }> {
    try {
      for (let events = await reply.next(); events; events = await reply.next()) {
        let text = "";
        for (const event of events) text += frames(encoder.encode(event), framing);
        if (text !== "") return { text };
      }
      return { text: frames(encoder.end(), framing), outcome: 200 };
    } catch (failure) {
      reply.cancel();
      const error = exchange.explain(failure);
      return { text: frames(encoder.fail(error), framing), outcome: error };
    }
  }

  function stop(outcome: number | ApiError): void {
    state = "over";
    clearInterval(timer);
    unwatch();
    exchange.end(outcome);
  }

  // A runtime never reads or cancels the body of a client that left before the headers were sent.
  const { signal } = exchange.admission;
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    // A client that is still there has until the stall timeout to read why its stream ends.
    if (exchange.request.signal.aborted) unwatch();
    exchange.end(exchange.explain(signal.reason));
  });

  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      timer = setInterval(() => {
        if (state === "waiting") state = "quiet";
        else if (state === "quiet" && controller.desiredSize === 1) {
          controller.enqueue(exchange.write(frames(encoder.heartbeat(), framing)));
        }
      }, heartbeatMs);
    },
    async pull(controller) {
      state = "waiting" as typeof state;
      unwatch();
      const { text, outcome } = await nextWrite();
      if (state === "over") return;
      state = "sent";
      controller.enqueue(exchange.write(outcome && framing === "data" ? `${text}data: [DONE]\n\n` : text));
      if (!outcome) {
        unwatch = exchange.watch("answer");
        return;
      }
      stop(outcome);
      controller.close();
    },
    cancel() {
      stop(CLIENT_LEFT);
      reply.cancel();
    },
  });
  return new Response(body, { headers: HEADERS });
}

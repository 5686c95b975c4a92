import type { Reply, ReplyEvent } from "../engine/reply/event.ts";
import { type ApiError, toApiError } from "./api-error.ts";

/** Spells one reply's events in a dialect. Each method returns the wire events that are due. */
export interface Encoder<Event> {
  encode(event: ReplyEvent): readonly Event[];
  /** A valid event that says nothing, because some clients ignore or choke on SSE comments. */
  heartbeat(): readonly Event[];
  end(): readonly Event[];
  fail(error: ApiError): readonly Event[];
}

export class Streamed<Event> {
  constructor(
    readonly reply: Reply,
    readonly encoder: Encoder<Event>,
  ) {}
}

/** `data`: bare data lines, and then `[DONE]`. `named`: each event under the name in its `type`. */
export type Framing = "data" | "named";

const HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache",
  "x-accel-buffering": "no",
};

const utf8 = new TextEncoder();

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
export function sseResponse({ reply, encoder }: Streamed<unknown>, framing: Framing, heartbeatMs: number): Response {
  let state: "sent" | "waiting" | "quiet" | "over" = "sent";
  let timer: ReturnType<typeof setInterval>;

  async function nextWrite(): Promise<{ text: string; last: boolean }> {
    try {
      for (let events = await reply.next(); events; events = await reply.next()) {
        let text = "";
        for (const event of events) text += frames(encoder.encode(event), framing);
        if (text !== "") return { text, last: false };
      }
      return { text: frames(encoder.end(), framing), last: true };
    } catch (error) {
      reply.cancel();
      return { text: frames(encoder.fail(toApiError(error)), framing), last: true };
    }
  }

  function stop(): void {
    state = "over";
    clearInterval(timer);
  }

  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      timer = setInterval(() => {
        if (state === "waiting") state = "quiet";
        else if (state === "quiet" && controller.desiredSize === 1) {
          controller.enqueue(utf8.encode(frames(encoder.heartbeat(), framing)));
        }
      }, heartbeatMs);
    },
    async pull(controller) {
      state = "waiting" as typeof state;
      const { text, last } = await nextWrite();
      if (state === "over") return;
      state = "sent";
      controller.enqueue(utf8.encode(last && framing === "data" ? `${text}data: [DONE]\n\n` : text));
      if (!last) return;
      stop();
      controller.close();
    },
    cancel() {
      stop();
      reply.cancel();
    },
  });
  return new Response(body, { headers: HEADERS });
}

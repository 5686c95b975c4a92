// Sends an answer as JSON. A large one is written a piece at a time, as fast as the client reads.

import { setImmediate } from "node:timers/promises";
import * as z from "zod";
import { CLIENT_LEFT } from "./api-error.ts";
import type { Exchange } from "./exchange.ts";

/** An array in an answer whose items are made only as they are written. */
export class LongList<Item> {
  constructor(readonly items: () => Iterable<Item>) {}
}

/** The schema of an array that a handler may give as a LongList. */
export function longList<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[] | LongList<z.output<Item>>> {
  return z.array(item);
}

/** A few milliseconds of work, in characters. */
const PIECE = 256 * 1024;
/** What a number or a key is taken to cost. */
const VALUE = 16;

const isPlain = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** What is left of `room` after the value. It stops counting below 0. */
function roomAfter(value: unknown, room: number): number {
  if (typeof value === "string") return room - VALUE - value.length;
  if (typeof value !== "object") return room - VALUE;
  if (value instanceof LongList) return -1;
  let left = room - VALUE;
  for (const item of Array.isArray(value) ? value : Object.values(value ?? {})) {
    if (left < 0) break;
    left = roomAfter(item, left);
  }
  return left;
}

function* itemPieces(items: Iterable<unknown>): Generator<string> {
  let [group, room, comma]: [unknown[], number, string] = [[], PIECE, ""];
  function* flush(): Generator<string> {
    if (group.length === 0) return;
    yield comma + JSON.stringify(group).slice(1, -1);
    [group, room, comma] = [[], PIECE, ","];
  }
  for (const item of items) {
    const size = PIECE - roomAfter(item, PIECE);
    if (size > room) yield* flush();
    if (size <= PIECE) {
      group.push(item);
      room -= size;
      continue;
    }
    yield comma;
    yield* jsonPieces(item);
    comma = ",";
  }
  yield* flush();
}

/** The text of `JSON.stringify(value)`. */
export function* jsonPieces(value: unknown): Generator<string> {
  if (roomAfter(value, PIECE) >= 0) yield JSON.stringify(value);
  else if (typeof value === "string") {
    yield '"';
    // Half of a surrogate pair is written as an escape, and a reader joins the two again.
    for (let at = 0; at < value.length; at += PIECE) yield JSON.stringify(value.slice(at, at + PIECE)).slice(1, -1);
    yield '"';
  } else if (value instanceof LongList || Array.isArray(value)) {
    yield "[";
    yield* itemPieces(value instanceof LongList ? value.items() : value);
    yield "]";
  } else if (isPlain(value)) {
    yield "{";
    const members = Object.entries(value).filter(([, item]) => item !== undefined);
    for (const [index, [key, item]] of members.entries()) {
      yield `${index > 0 ? "," : ""}${JSON.stringify(key)}:`;
      yield* jsonPieces(item);
    }
    yield "}";
  } else yield JSON.stringify(value);
}

export const JSON_HEADERS = { "content-type": "application/json;charset=utf-8" };

/** Ends the exchange once the answer has been handed over. */
export function jsonResponse(answer: unknown, exchange: Exchange): Response {
  const pieces = jsonPieces(answer);
  let done = false;
  const nextWrite = (): string => {
    let text = "";
    while (!done && text.length < PIECE) {
      const piece = pieces.next();
      if (piece.done) done = true;
      else text += piece.value;
    }
    return text;
  };
  const first = exchange.write(nextWrite());
  if (done) {
    exchange.end(200);
    return new Response(first, { headers: JSON_HEADERS });
  }

  const { signal } = exchange.admission;
  signal.throwIfAborted();
  let unwatch = exchange.watch("answer");
  signal.addEventListener("abort", () => {
    unwatch();
    pieces.return(undefined);
    exchange.end(exchange.explain(signal.reason));
    exchange.connection.close();
  });
  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(first),
    async pull(controller) {
      unwatch();
      await setImmediate();
      // Half a body must not look whole, so nothing more is sent until the connection closes.
      if (signal.aborted) return;
      exchange.admission.churn(4 * PIECE);
      controller.enqueue(exchange.write(nextWrite()));
      if (!done) {
        unwatch = exchange.watch("answer");
        return;
      }
      exchange.end(200);
      controller.close();
    },
    cancel() {
      unwatch();
      exchange.end(CLIENT_LEFT);
    },
  });
  return new Response(body, { headers: JSON_HEADERS });
}

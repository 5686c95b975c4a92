// Sends a streamed request for chat or completions, and gives its chunks as they arrive.

import { describeFailure, type Endpoint, failureOf, open, RequestFailure, receive } from "./endpoint.ts";
import { at, parsed, sample, textOf } from "./json.ts";
import { DONE, EventSplitter } from "./sse.ts";

/** Room for a refusal that gives its advice last. */
const MESSAGE_LETTERS = 600;

function chunkOf(event: string): unknown {
  const chunk = parsed(event);
  if (chunk === undefined) throw new RequestFailure(`an event is not JSON: ${sample(event)}`);
  const error = at(chunk, "error");
  if (!error) return chunk;
  const message = textOf(at(error, "message")) || JSON.stringify(error);
  throw new RequestFailure(`an error after HTTP 200: ${message.slice(0, MESSAGE_LETTERS)}`);
}

export const finishOf = (chunk: unknown): string => textOf(at(chunk, "choices", 0, "finish_reason"));

/** Gives the chunks of each read together, since they came at one time. Any fault is a RequestFailure. */
export async function* streamChunks(endpoint: Endpoint, path: string, body: object): AsyncGenerator<unknown[]> {
  const { signal } = endpoint;
  const request = { stream: true, stream_options: { include_usage: true }, ...body };
  const splitter = new EventSplitter();
  let [start, hasEvents, isWhole] = ["", false, false];

  /** What came before a fault is still given. */
  function* read(events: readonly string[]): Generator<unknown[]> {
    const chunks: unknown[] = [];
    try {
      for (const event of events) if (event !== DONE) chunks.push(chunkOf(event));
    } finally {
      hasEvents ||= chunks.length > 0;
      isWhole ||= events.includes(DONE) || chunks.some(finishOf);
      if (chunks.length > 0) yield chunks;
    }
  }

  try {
    const response = await open(endpoint, path, JSON.stringify(request));
    if (response.status !== 200) {
      throw new RequestFailure(describeFailure(await receive(response), MESSAGE_LETTERS), response.status);
    }
    for await (const piece of response.body?.pipeThrough(new TextDecoderStream(), { signal }) ?? []) {
      start ||= piece;
      yield* read(splitter.push(piece));
    }
    signal?.throwIfAborted();
    yield* read(splitter.end());
  } catch (error) {
    throw failureOf(error, signal);
  }
  if (!hasEvents) throw new RequestFailure(`HTTP 200 with no stream: ${sample(start)}`);
  if (!isWhole) throw new RequestFailure("the stream ended before the reply did");
}

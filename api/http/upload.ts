// Receives a request's body: a large one waits for room, a stalled one is refused, and a refused one is read off.

import { setTimeout as sleep } from "node:timers/promises";
import { ApiError } from "./api-error.ts";
import type { Exchange } from "./exchange.ts";
import { LIMITS } from "./limits.ts";

/** A body over this waits for room. */
const LARGE_BYTES = 1024 * 1024;
/** What the runtime takes for a body that nobody reads: it buffers about a megabyte, in an array that doubles. */
const READ_AHEAD_BYTES = 2 * 1024 * 1024;
/** What an upload must bring in each period of the stall timeout. More is asked of one that others wait for. */
const PROGRESS_BYTES = { alone: 1024, inTheWay: 8 * 1024 * 1024 };
/** A few milliseconds of decoding. */
const SLICE_BYTES = 512 * 1024;
const DISCARD_MS = 10_000;
/** Each takes the runtime's buffers meanwhile. A body that fits in the socket's own is not counted. */
const MOST_DISCARDS = 32;
const SMALL_BYTES = 64 * 1024;
let discards = 0;

export function checkSize(bytes: number): void {
  if (bytes <= LIMITS.bodyBytes) return;
  throw new ApiError(413, `The body is over the limit of ${LIMITS.bodyBytes / 2 ** 20} MiB. Send less.`);
}

/** The body as text. */
export async function receive(exchange: Exchange): Promise<string> {
  const utf8 = new TextDecoder();
  let text = "";
  for await (const chunk of chunksOf(exchange, checkSize, (bytes) => bytes ?? LIMITS.bodyBytes)) {
    for (let at = 0; at < chunk.length; at += SLICE_BYTES) {
      if (at > 0) await sleep(0);
      text += utf8.decode(chunk.subarray(at, at + SLICE_BYTES), { stream: true });
    }
  }
  return text + utf8.decode();
}

/**
 * The body as it arrives. `checkSize` throws for one that is too long, and `roomFor` gives the memory that a large one
 * will take, from its length if that is known.
 */
export async function* chunksOf(
  exchange: Exchange,
  checkSize: (bytes: number) => void,
  roomFor: (bytes: number | undefined) => number,
  signal: AbortSignal = exchange.admission.signal,
): AsyncGenerator<Uint8Array> {
  const { request, admission } = exchange;
  const encoding = request.headers.get("content-encoding") ?? "identity";
  if (encoding !== "identity") throw new ApiError(415, "Compressed bodies are not supported. Send it uncompressed.");
  const declared = Number(request.headers.get("content-length"));
  checkSize(declared);
  signal.throwIfAborted();
  const reader = request.body?.getReader();
  if (!reader) return;
  // This rejects a read that is under way, and leaves the connection open for the refusal.
  const interrupt = (): void => reader.releaseLock();
  signal.addEventListener("abort", interrupt);
  let [size, held, watchedSize, isLarge] = [0, 0, 0, false];
  const hold = (bytes: number): void => {
    admission.hold(bytes - held);
    held = bytes;
  };
  let unwatch = exchange.watch("upload");
  try {
    // The runtime buffers a body whether or not it is read, so a burst is refused before that.
    hold(Math.min(2 * (declared || 0), READ_AHEAD_BYTES));
    for (;;) {
      const { value: chunk } = await reader.read().catch(() => {
        signal.throwIfAborted();
        throw new ApiError(400, "The connection closed before the body was complete.", { reason: "body_cut_short" });
      });
      if (!chunk) return;
      size += chunk.length;
      exchange.receivedBytes = size;
      checkSize(size);
      admission.churn(chunk.length);
      if (!isLarge && Math.max(size, declared) > LARGE_BYTES) {
        isLarge = true;
        unwatch();
        hold(size + READ_AHEAD_BYTES);
        await admission.reserveUpload(roomFor(declared ? Math.max(size, declared) : undefined));
        hold(0);
        watchedSize = Number.NEGATIVE_INFINITY;
      } else if (!isLarge) hold(Math.max(held, 2 * size));
      if (size - watchedSize >= PROGRESS_BYTES[admission.keepsOthersWaiting ? "inTheWay" : "alone"]) {
        unwatch();
        [unwatch, watchedSize] = [exchange.watch("upload"), size];
      }
      yield chunk;
    }
  } finally {
    unwatch();
    hold(0);
    signal.removeEventListener("abort", interrupt);
    interrupt();
  }
}

/**
 * Reads off the rest of a refused body, if the connection ends with this answer. Closing a socket that has unread data
 * resets it, and a client that sends all before it reads would never see the refusal.
 */
export async function discardBody({ request: { headers, body }, admission }: Exchange): Promise<void> {
  if (!/\bclose\b/i.test(headers.get("connection") ?? "") || !body || body.locked) return;
  const weight = Number(headers.get("content-length") ?? Number.NaN) <= SMALL_BYTES ? 0 : 1;
  if (discards + weight > MOST_DISCARDS) return;
  discards += weight;
  const reader = body.getReader();
  const timer = setTimeout(() => reader.releaseLock(), DISCARD_MS);
  try {
    for (let part = await reader.read(); part.value; part = await reader.read()) admission.churn(part.value.length);
  } catch {
    // The client has left, or its time is up.
  } finally {
    discards -= weight;
    clearTimeout(timer);
  }
}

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
  const { request, admission } = exchange;
  const encoding = request.headers.get("content-encoding") ?? "identity";
  if (encoding !== "identity") throw new ApiError(415, "Compressed bodies are not supported. Send plain JSON.");
  const declared = Number(request.headers.get("content-length"));
  checkSize(declared);
  admission.signal.throwIfAborted();
  const reader = request.body?.getReader();
  if (!reader) return "";
  // This rejects a read that is under way, and leaves the connection open for the refusal.
  const interrupt = (): void => reader.releaseLock();
  admission.signal.addEventListener("abort", interrupt);
  const utf8 = new TextDecoder();
  let [text, size, held, watchedSize, isLarge] = ["", 0, 0, 0, false];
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
        admission.signal.throwIfAborted();
        throw new ApiError(400, "The connection closed before the body was complete.");
      });
      if (!chunk) return text + utf8.decode();
      size += chunk.length;
      checkSize(size);
      admission.churn(chunk.length);
      if (!isLarge && Math.max(size, declared) > LARGE_BYTES) {
        isLarge = true;
        unwatch();
        hold(size + READ_AHEAD_BYTES);
        await admission.reserveUpload(Math.max(size, declared || LIMITS.bodyBytes));
        hold(0);
        watchedSize = Number.NEGATIVE_INFINITY;
      } else if (!isLarge) hold(Math.max(held, 2 * size));
      if (size - watchedSize >= PROGRESS_BYTES[admission.keepsOthersWaiting ? "inTheWay" : "alone"]) {
        unwatch();
        [unwatch, watchedSize] = [exchange.watch("upload"), size];
      }
      for (let at = 0; at < chunk.length; at += SLICE_BYTES) {
        if (at > 0) await sleep(0);
        text += utf8.decode(chunk.subarray(at, at + SLICE_BYTES), { stream: true });
      }
    }
  } finally {
    unwatch();
    hold(0);
    admission.signal.removeEventListener("abort", interrupt);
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

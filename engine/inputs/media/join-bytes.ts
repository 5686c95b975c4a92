// Joins a file's chunks without stalling other streams.

import { setTimeout as sleep } from "node:timers/promises";

/** A few milliseconds of writing to fresh pages. */
const SLICE_BYTES = 2 * 2 ** 20;

/** In a buffer of its own. A Buffer may be a view of a pool, all of which would be copied to a worker. */
export async function joinBytes(chunks: readonly Uint8Array[]): Promise<Uint8Array> {
  const bytes = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  let [at, paused] = [0, 0];
  for (const chunk of chunks) {
    bytes.set(chunk, at);
    at += chunk.length;
    if (at - paused < SLICE_BYTES) continue;
    paused = at;
    await sleep(0);
  }
  return bytes;
}

// Makes stand-ins for a repository's files, without fetching any weights.
// A file of weights becomes a sparse file of its full size, with its header and then zeros.

import { appendFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isObject } from "../../common/json.ts";
import { sizeOf } from "../files/disk.ts";
import { parseJsonFields } from "../files/json-fields.ts";
import { isGguf } from "../gguf/choose.ts";
import { hasWholeHeader } from "../gguf/read.ts";
import { drain, fileAddress } from "./download.ts";
import { withHubSettings } from "./environment.ts";
import type { Listing, RemoteFile } from "./listing.ts";
import { get, Interruption, withRetries } from "./request.ts";
import { snapshotAt } from "./snapshot.ts";

const FIRST_GGUF_BYTES = 1 << 16;
/** The format's own limit. */
const LONGEST_HEADER = 100_000_000;

/** A snapshot in a cache of its own under `folder`, with links to all that the real one has. */
export function scratchSnapshot(listing: Listing, folder: string): Listing {
  const scratch = withHubSettings({ cache: folder }, () => snapshotAt(listing.repository, listing.commit));
  for (const { path, size } of listing.files.values()) {
    if (sizeOf(join(listing.folder, path)) !== size) continue;
    mkdirSync(dirname(join(scratch.folder, path)), { recursive: true });
    symlinkSync(join(listing.folder, path), join(scratch.folder, path));
  }
  return { ...listing, ...scratch };
}

/** Gives a scratch snapshot a stand-in for each of these files of weights that it lacks. */
export function outlineFiles(listing: Listing, paths: readonly string[]): Promise<void> {
  const absent = [...new Set(paths)].filter((path) => !existsSync(join(listing.folder, path)));
  return drain(
    absent.flatMap((path) => listing.files.get(path) ?? []),
    async (file) => {
      const target = join(listing.folder, file.path);
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, "");
      const extendTo = async (end: number): Promise<void> =>
        appendFileSync(target, await fetchRange(listing, file, sizeOf(target) ?? 0, Math.min(end, file.size)));
      if (isGguf(file.path)) {
        for (let end = FIRST_GGUF_BYTES; sizeOf(target) !== file.size && !hasWholeHeader(target); end *= 2) {
          await extendTo(end);
        }
      } else await fetchHeader(target, extendTo);
      truncateSync(target, file.size);
    },
  );
}

/** Also the entries that hold packed weights' shapes, which the format puts straight after the header. */
async function fetchHeader(target: string, extendTo: (end: number) => Promise<void>): Promise<void> {
  await extendTo(8);
  const start = readFileSync(target);
  const length = start.length === 8 ? Number(start.readBigUInt64LE()) : 0;
  if (length === 0 || length > LONGEST_HEADER) return;
  await extendTo(8 + length);
  const { json } = parseJsonFields(readFileSync(target).toString("utf8", 8), `The header of ${target}`);
  const shapes = Object.keys(json).filter((name) => name.endsWith("weight_shape") && isObject(json[name]));
  await extendTo(8 + length + 16 * shapes.length);
}

/** A server that ignores the range is read only as far as `end`. */
async function fetchRange(listing: Listing, file: RemoteFile, start: number, end: number): Promise<Uint8Array> {
  if (end <= start) return new Uint8Array();
  return await withRetries(async () => {
    const headers = { "accept-encoding": "identity", range: `bytes=${start}-${end - 1}` };
    const reply = await get(fileAddress(listing, file), listing.repository, headers);
    const skipped = reply.status === 206 ? start : 0;
    const pieces: Uint8Array[] = [];
    let reached = skipped;
    for await (const piece of reply.body) {
      pieces.push(piece);
      reached += piece.length;
      if (reached >= end) return Buffer.concat(pieces).subarray(start - skipped, end - skipped);
    }
    throw new Interruption(`${file.path} of ${listing.repository} was cut off at byte ${reached}. Try again.`);
  });
}

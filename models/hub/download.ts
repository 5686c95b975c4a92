// Downloads files into the Hugging Face cache, with resuming and checksums.

import { createHash, type Hash } from "node:crypto";
import {
  closeSync,
  constants,
  createReadStream,
  existsSync,
  fsyncSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  writeSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { checkRoom, isDiskFull, type Need, sizeOf } from "../files/disk.ts";
import { lock } from "../files/lock.ts";
import { type Log, type ProgressBar, startProgress } from "../files/progress.ts";
import { recordDownload } from "./download-record.ts";
import { hubEndpoint, hubSettings } from "./environment.ts";
import type { Listing, RemoteFile } from "./listing.ts";
import { BadRange, get, type HubResponse, Interruption, withRetries } from "./request.ts";
import { blobPath, downloadLockPath, linkBlob, partialPath } from "./snapshot.ts";

const FILES_AT_ONCE = 4;

function absentFiles({ files, folder }: Listing, paths: readonly string[]): RemoteFile[] {
  return paths.flatMap((path) => files.get(path) ?? []).filter(({ path, size }) => sizeOf(join(folder, path)) !== size);
}

function missingBlobs({ repository }: Listing, files: readonly RemoteFile[]): RemoteFile[] {
  const distinct = new Map(files.map((file) => [file.blob, file])).values();
  return [...distinct].filter(({ blob, size }) => sizeOf(blobPath(repository, blob)) !== size);
}

export function bytesToFetch(listing: Listing, paths: readonly string[]): number {
  const fetched = (blob: string): number => sizeOf(partialPath(listing.repository, blob)) ?? 0;
  const missing = missingBlobs(listing, absentFiles(listing, paths));
  return missing.reduce((sum, { blob, size }) => sum + Math.max(0, size - fetched(blob)), 0);
}

/** Puts those of `paths` that the repository has into its snapshot. `later` is room that must be left over. */
export async function download(
  listing: Listing,
  paths: readonly string[],
  { what, later = [], log }: { what: string; later?: readonly Need[]; log: Log },
): Promise<void> {
  const { repository, folder } = listing;
  const wanted = absentFiles(listing, paths);
  if (wanted.length === 0) return;
  // The hub hides the hashes of a gated repository's large files from those who may not read them.
  const hidden = wanted.find(({ blob }) => !/^([0-9a-f]{40}|[0-9a-f]{64})$/.test(blob));
  if (hidden) {
    (await withRetries(() => get(fileAddress(listing, hidden), repository, { range: "bytes=0-0" }))).close();
    throw new SetupError(`The hub gives no checksum for ${hidden.path} of ${repository}. Check HF_ENDPOINT.`);
  }

  const waiting = (): void => log(`Waiting for another process to download ${repository}`);
  using _lock = await lock(downloadLockPath(repository), waiting);
  const queue = missingBlobs(listing, wanted);
  const bytes = bytesToFetch(listing, paths);
  checkRoom([{ path: folder, bytes, purpose: "the download" }, ...later]);
  if (queue.length > 0) {
    using progress = startProgress(`Downloading ${what} of ${repository}`, bytes, log);
    await drain(queue, (file, signal) => fetchBlob(listing, file, progress, signal));
  }
  for (const { path, blob } of wanted) linkBlob(listing, path, blob);
}

/** Works on a few files at once. The first failure stops the rest, and is thrown once they have stopped. */
export async function drain(
  queue: RemoteFile[],
  work: (file: RemoteFile, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const abort = new AbortController();
  const worker = async (): Promise<void> => {
    for (let file = queue.shift(); file && !abort.signal.aborted; file = queue.shift()) {
      await work(file, abort.signal).catch((error) => abort.abort(error));
    }
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, worker));
  abort.signal.throwIfAborted();
}

export function fileAddress({ repository, commit }: Listing, { path }: RemoteFile): string {
  return `${hubEndpoint()}/${repository}/resolve/${commit}/${path.split("/").map(encodeURIComponent).join("/")}`;
}

async function fetchBlob(
  listing: Listing,
  file: RemoteFile,
  progress: ProgressBar,
  signal: AbortSignal,
): Promise<void> {
  const partial = partialPath(listing.repository, file.blob);
  mkdirSync(dirname(partial), { recursive: true });
  if (!hubSettings().isScratch) recordDownload(listing.repository, file.blob);
  const isResumed = existsSync(partial);
  let digest: string;
  try {
    digest = await receive(listing, file, progress, signal);
  } catch (error) {
    if (isDiskFull(error) || sizeOf(partial) === 0) rmSync(partial, { force: true });
    throw error;
  }
  if (digest === file.blob) return renameSync(partial, blobPath(listing.repository, file.blob));
  rmSync(partial);
  // The damage may lie in the part that an earlier run left.
  if (isResumed) return fetchBlob(listing, file, progress, signal);
  throw new SetupError(
    `${file.path} of ${listing.repository} arrived damaged: its checksum is ${digest}, not ${file.blob}. ` +
      "It was deleted. Run the command again; if that fails too, check your proxy or HF_ENDPOINT.",
  );
}

function startHash({ blob, size }: RemoteFile): Hash {
  return blob.length === 64 ? createHash("sha256") : createHash("sha1").update(`blob ${size}\0`);
}

/** The file from byte `wanted` on, or else from its start, if the server ignores, refuses or mistakes the range. */
async function getFrom(
  listing: Listing,
  file: RemoteFile,
  wanted: number,
): Promise<{ reply: HubResponse; start: number }> {
  const headers = { "accept-encoding": "identity", ...(wanted > 0 && { range: `bytes=${wanted}-` }) };
  try {
    const reply = await get(fileAddress(listing, file), listing.repository, headers);
    // If a part does not say where it starts, the checksum decides.
    const stated = /^bytes[ =]\s*(\d+)-/i.exec(reply.headers.get("content-range") ?? "")?.[1];
    const start = reply.status === 206 ? Number(stated ?? wanted) : 0;
    if (start === wanted || start === 0) return { reply, start };
    reply.close();
    throw new BadRange(
      `${file.path} of ${listing.repository} came from byte ${start}. Check your proxy or HF_ENDPOINT.`,
    );
  } catch (error) {
    if (error instanceof BadRange && wanted > 0) return getFrom(listing, file, 0);
    throw error;
  }
}

/** Completes the partial file, and returns its checksum. */
async function receive(
  listing: Listing,
  file: RemoteFile,
  progress: ProgressBar,
  signal: AbortSignal,
): Promise<string> {
  const partial = partialPath(listing.repository, file.blob);
  const output = openSync(partial, constants.O_WRONLY | constants.O_CREAT);
  let hash = startHash(file);
  let length = 0;
  const attempt = async (): Promise<void> => {
    signal.throwIfAborted();
    const { reply, start } = await getFrom(listing, file, length);
    if (start !== length) {
      progress.add(-length);
      ftruncateSync(output);
      [hash, length] = [startHash(file), 0];
    }
    for await (const chunk of reply.body) {
      signal.throwIfAborted();
      for (let at = 0; at < chunk.length; ) at += writeSync(output, chunk, at, chunk.length - at, length + at);
      hash.update(chunk);
      length += chunk.length;
      progress.add(chunk.length);
      if (length > file.size) return;
    }
    if (length < file.size) {
      throw new Interruption(
        `${file.path} of ${listing.repository} was cut off at byte ${length} of ${file.size}. ` +
          "Run the command again: downloads resume.",
      );
    }
  };
  try {
    for await (const chunk of createReadStream(partial, { highWaterMark: 1 << 20 })) {
      hash.update(chunk);
      length += chunk.length;
    }
    if (length < file.size) await withRetries(attempt, () => length, signal);
    fsyncSync(output);
    return hash.digest("hex");
  } finally {
    closeSync(output);
  }
}

// Downloads files into the Hugging Face cache, with resuming and checksums.

import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { checkRoom, type Need, sizeOf } from "../files/disk.ts";
import { lock } from "../files/lock.ts";
import { type Log, type ProgressBar, startProgress } from "../files/progress.ts";
import { recordDownload } from "./download-record.ts";
import { hubEndpoint, hubSettings } from "./environment.ts";
import type { Listing, RemoteFile } from "./listing.ts";
import { get, hubSite, withRetries } from "./request.ts";
import { blobPath, downloadLockPath, linkBlob, partialPath } from "./snapshot.ts";
import { fetchFile } from "./transfer.ts";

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
  const transfer = {
    site: hubSite(listing.repository),
    address: fileAddress(listing, file),
    name: `${file.path} of ${listing.repository}`,
    size: file.size,
    checksum: file.blob,
    partial,
  };
  await fetchFile(transfer, blobPath(listing.repository, file.blob), progress, signal);
}

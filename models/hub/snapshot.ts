// Reads and writes the layout of the Hugging Face cache.
// The Hugging Face cache keeps each repository in models--OWNER--NAME/:
//   blobs/HASH                a file's bytes
//   snapshots/COMMIT/PATH     a relative link to a blob
//   refs/REVISION             the commit that a branch or tag stood for when it was last fetched

import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { readText } from "../files/json-fields.ts";
import { hubCache } from "./environment.ts";

export interface Snapshot {
  readonly repository: string;
  readonly commit: string;
  readonly folder: string;
}

export function isCommit(revision: string): boolean {
  return /^[0-9a-f]{40}$/.test(revision);
}

export function folderName(repository: string): string {
  return `models--${repository.replace("/", "--")}`;
}

export function repositoryOf(name: string): string {
  return name.replace("models--", "").replace("--", "/");
}

export function repositoryFolder(repository: string): string {
  return join(hubCache(), folderName(repository));
}

export function blobPath(repository: string, blob: string): string {
  return join(repositoryFolder(repository), "blobs", blob);
}

/** Not plain `.incomplete`, which huggingface_hub appends to under a lock of its own. */
export function partialPath(repository: string, blob: string): string {
  return `${blobPath(repository, blob)}.plumbline.incomplete`;
}

export function downloadLockPath(repository: string): string {
  return join(hubCache(), ".locks", folderName(repository), "plumbline.lock");
}

export function snapshotAt(repository: string, commit: string): Snapshot {
  return { repository, commit, folder: join(repositoryFolder(repository), "snapshots", commit) };
}

export function cachedSnapshot(repository: string, revision: string): Snapshot | undefined {
  const ref = join(repositoryFolder(repository), "refs", revision);
  const commit = statSync(ref, { throwIfNoEntry: false })?.isFile() ? readText(ref).trim() : revision;
  const snapshot = snapshotAt(repository, commit);
  return isCommit(commit) && existsSync(snapshot.folder) ? snapshot : undefined;
}

export function linkBlob({ repository, folder }: Snapshot, file: string, blob: string): void {
  const link = join(folder, file);
  replace(repository, link, (scratch) => symlinkSync(relative(dirname(link), blobPath(repository, blob)), scratch));
}

export function recordRevision({ repository, commit }: Snapshot, revision: string): void {
  if (cachedSnapshot(repository, revision)?.commit === commit) return;
  replace(repository, join(repositoryFolder(repository), "refs", revision), (path) => writeFileSync(path, commit));
}

/** Other programs read this cache without a lock, so each entry appears whole. */
function replace(repository: string, path: string, make: (scratch: string) => void): void {
  const scratch = join(repositoryFolder(repository), `.${randomUUID()}`);
  mkdirSync(dirname(path), { recursive: true });
  make(scratch);
  renameSync(scratch, path);
}

// Lists and removes what Plumbline has downloaded and converted, for `list` and `rm`.

import { existsSync, lstatSync, readdirSync, readlinkSync, rmdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { explainDiskError, filesUnder, namesIn, sizeOf } from "../files/disk.ts";
import { isHeld } from "../files/lock.ts";
import { isGguf, isProjector, quantOf } from "../gguf/choose.ts";
import { absencesFolder } from "../hub/absent-files.ts";
import { downloadedBlobs, downloadedRepositories, forgetDownload } from "../hub/download-record.ts";
import { blobPath, cachedSnapshot, downloadLockPath, partialPath, repositoryFolder } from "../hub/snapshot.ts";
import { type Conversion, listConversions } from "./conversions.ts";
import { type CudaLibraries, listCudaLibraries, removeCudaLibraries } from "./cuda-libraries.ts";
import { towerPath } from "./tower.ts";

/** One blob that Plumbline fetched into the Hugging Face cache, whole or in part. */
export interface Download {
  readonly kind: "download";
  /** `repository`, or `repository:QUANT` for a GGUF. */
  readonly model: string;
  readonly bytes: number;
  readonly repository: string;
  readonly blob: string;
  /** Its names in the repository's snapshots. */
  readonly links: readonly string[];
}

export interface Converted extends Conversion {
  readonly kind: "converted";
  readonly model: string;
}

export type StoredItem = Download | Converted | CudaLibraries;

const DEEPEST_PATH = 8;
/** In place of a QUANT, for the vision tower that all of a repository's QUANTs share. */
const PROJECTOR = "mmproj";

/** All that Plumbline has put on disk for models, and nothing that another program has. */
export function listStored(): StoredItem[] {
  try {
    const converted = listConversions().map((each): Converted => {
      const bytes = each.bytes + (sizeOf(towerPath(each.folder)) ?? 0);
      return { ...each, bytes, kind: "converted", model: each.source };
    });
    return [...downloadedRepositories().flatMap(downloadsOf), ...converted, ...listCudaLibraries()];
  } catch (error) {
    throw explainDiskError(error);
  }
}

function downloadsOf(repository: string): Download[] {
  const snapshots = join(repositoryFolder(repository), "snapshots");
  const links = filesUnder(snapshots, DEEPEST_PATH)
    .map((file) => join(snapshots, file))
    .filter((path) => lstatSync(path).isSymbolicLink());
  const linksByBlob = Map.groupBy(links, (link) => basename(readlinkSync(link)));
  return downloadedBlobs(repository).flatMap((blob) => {
    const bytes = sizeOf(blobPath(repository, blob)) ?? sizeOf(partialPath(repository, blob));
    if (bytes === undefined) return [];
    const own = linksByBlob.get(blob) ?? [];
    const gguf = own.find(isGguf)?.slice(snapshots.length).split("/").slice(2).join("/");
    const model = gguf ? `${repository}:${isProjector(gguf) ? PROJECTOR : quantOf(gguf)}` : repository;
    return [{ kind: "download", model, bytes, repository, blob, links: own }];
  });
}

/** The `mmproj` files that no QUANT would be left to use, once `going` is removed. */
export function orphanedProjectors(going: readonly StoredItem[], all: readonly StoredItem[]): StoredItem[] {
  const downloads = going.filter((item) => item.kind === "download");
  const gone = new Set(downloads.flatMap(({ links }) => links));
  const keepsModel = (repository: string): boolean => {
    const snapshots = join(repositoryFolder(repository), "snapshots");
    const files = filesUnder(snapshots, DEEPEST_PATH).map((file) => join(snapshots, file));
    return files.some((file) => isGguf(file) && !isProjector(file) && !gone.has(file));
  };
  const emptied = downloads.filter(({ links, repository }) => links.some(isGguf) && !keepsModel(repository));
  return all.filter(({ model }) => emptied.some(({ repository }) => model === `${repository}:${PROJECTOR}`));
}

/** Whichever program fetched them. */
export function hasCachedWeights(repository: string): boolean {
  const files = filesUnder(join(repositoryFolder(repository), "snapshots"), DEEPEST_PATH);
  return files.some((file) => file.endsWith(".safetensors"));
}

export function removeStored(items: readonly StoredItem[]): void {
  const repositories = new Set(items.flatMap((each) => (each.kind === "download" ? [each.repository] : [])));
  const busy = [...repositories].find((repository) => isHeld(downloadLockPath(repository)));
  if (busy) throw new SetupError(`Another process is downloading ${busy}. Stop it first. Nothing was removed.`);
  removeCudaLibraries(items.filter((item) => item.kind === "libraries"));
  for (const item of items) {
    if (item.kind === "converted") rmSync(item.folder, { recursive: true, force: true });
    else if (item.kind === "download") removeDownload(item);
  }
  for (const repository of repositories) tidy(repository);
}

function removeDownload({ repository, blob, links }: Download): void {
  for (const path of [...links, blobPath(repository, blob), partialPath(repository, blob)])
    rmSync(path, { force: true });
  forgetDownload(repository, blob);
}

/** huggingface_hub calls a repository corrupt if a ref has no snapshot, or if it has no snapshots at all. */
function tidy(repository: string): void {
  const folder = repositoryFolder(repository);
  removeEmptyFolders(join(folder, "snapshots"));
  for (const ref of filesUnder(join(folder, "refs"), DEEPEST_PATH)) {
    if (!cachedSnapshot(repository, ref)) rmSync(join(folder, "refs", ref));
  }
  for (const commit of namesIn(absencesFolder(repository))) {
    if (!cachedSnapshot(repository, commit)) rmSync(join(absencesFolder(repository), commit), { recursive: true });
  }
  removeEmptyFolders(folder);
}

function removeEmptyFolders(folder: string): void {
  if (!existsSync(folder) || !lstatSync(folder).isDirectory()) return;
  for (const name of readdirSync(folder)) removeEmptyFolders(join(folder, name));
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}

export function totalBytes(items: readonly StoredItem[]): number {
  return items.reduce((sum, { bytes }) => sum + bytes, 0);
}

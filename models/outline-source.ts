// Finds a model as `pull` would, but with stand-ins for the weights that would have to be downloaded.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import type { Need } from "./files/disk.ts";
import { cachedSource, snapshotCheckpoint, snapshotGguf } from "./hub/cached-source.ts";
import { bytesToFetch } from "./hub/download.ts";
import { hubCache, isOffline, withHubSettings } from "./hub/environment.ts";
import { listRepository } from "./hub/listing.ts";
import { outlineFiles, scratchSnapshot } from "./hub/outline.ts";
import { chooseFiles, downloadSmallFiles } from "./hub/remote-source.ts";
import { cachedSnapshot } from "./hub/snapshot.ts";
import { localSource } from "./local-source.ts";
import type { ModelName } from "./model-name.ts";
import { storedConversion } from "./prepare-head.ts";
import { recipeFor } from "./recipe.ts";
import type { PrepareOptions, Source } from "./source.ts";

export interface Outline {
  readonly source: Source;
  /** What the files that it has been asked for would take to download. Undefined if all are read where they are. */
  download?(): Need;
}

/** The stand-ins go into `folder`. */
export async function outlineSource(
  model: ModelName,
  revision: string,
  wanted: PrepareOptions,
  folder: string,
): Promise<Outline> {
  if (model.kind !== "hub" && revision !== "main") wanted.log("--revision has no effect on a local model.");
  if (model.kind !== "hub") return { source: localSource(model.path, model.quant) };
  const { repository, quant } = model;
  if (isOffline()) {
    const snapshot = cachedSnapshot(repository, revision);
    const source = snapshot && cachedSource(snapshot, quant, (each) => !!storedConversion(recipeFor(each, wanted)));
    if (source) return { source };
    throw new SetupError(
      `${repository}${quant ? `:${quant}` : ""} at revision ${revision} is not complete in ${hubCache()}, ` +
        "and HF_HUB_OFFLINE forbids asking the hub about it. Unset it.",
    );
  }
  const listing = await listRepository(repository, revision);
  const scratch = scratchSnapshot(listing, folder);
  const fetch = (paths: readonly string[]): Promise<void> => outlineFiles(scratch, paths);
  const download = (): Need => {
    const asked = [...listing.files.keys()].filter((path) => existsSync(join(scratch.folder, path)));
    return { path: hubCache(), bytes: bytesToFetch(listing, asked), purpose: "download" };
  };
  const gguf = chooseFiles(listing, quant, wanted.textOnly);
  if (gguf) {
    await fetch([...gguf.parts, ...(gguf.projector ? [gguf.projector] : [])]);
    return { source: snapshotGguf(scratch, gguf.parts[0], gguf.projector), download };
  }
  await withHubSettings({ cache: folder, isScratch: true }, () => downloadSmallFiles(scratch, () => {}));
  return { source: snapshotCheckpoint(scratch, { has: (file) => listing.files.has(file), fetch }), download };
}

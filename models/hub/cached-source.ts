// Finds a model in the Hugging Face cache, with no network.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { readConfig } from "../checkpoint/config.ts";
import { otherTokenizerFiles, POOLING_FILE, usesTekken, weightFiles } from "../checkpoint/files.ts";
import { encoderFiles, usesWordList } from "../checkpoint/modules.ts";
import { filesUnder } from "../files/disk.ts";
import { matchingModels, partsOf, quantOf } from "../gguf/choose.ts";
import { chooseProjector } from "../gguf/choose-projector.ts";
import type { CheckpointSource, GgufSource, Source } from "../source.ts";
import { unfetchedFiles } from "./absent-files.ts";
import { isOffline } from "./environment.ts";
import type { Snapshot } from "./snapshot.ts";

export function snapshotGguf(
  { repository, commit, folder }: Snapshot,
  file: string,
  projector: string | undefined,
): GgufSource {
  // The file's own name is in the revision, since two files of a repository can share a quantisation.
  return {
    kind: "gguf",
    name: `${repository}:${quantOf(file)}`,
    revision: `${commit}/${file}`,
    path: join(folder, file),
    projector: projector && join(folder, projector),
  };
}

export function snapshotCheckpoint(
  snapshot: Snapshot,
  files: Pick<CheckpointSource, "has" | "isUnfetched" | "fetch">,
): CheckpointSource {
  const { repository, commit, folder } = snapshot;
  return { kind: "checkpoint", name: repository, revision: commit, folder, ...files };
}

/** The model, if it can be served from the snapshot as it stands, whichever program filled that. */
export function cachedSource(
  snapshot: Snapshot,
  quant: string | undefined,
  isConverted: (source: CheckpointSource) => boolean,
): Source | undefined {
  const has = (file: string): boolean => existsSync(join(snapshot.folder, file));
  // Another program may have fetched tekken.json alone from a repository that has both.
  const hasOther =
    (otherTokenizerFiles(has).length > 0 || usesWordList(has)) &&
    (isOffline() || unfetchedFiles(snapshot, ["tokenizer.json"]).length === 0);
  if (quant === undefined && has("config.json") && (has("tokenizer.json") || hasOther)) {
    const isUnfetched = (file: string): boolean => unfetchedFiles(snapshot, [file]).length > 0;
    const source = snapshotCheckpoint(snapshot, { has, isUnfetched, fetch: async () => {} });
    if (
      isConverted(source) ||
      ((has("tokenizer_config.json") || usesTekken(has)) &&
        hasWeights(snapshot.folder, has) &&
        !mayLackPooling(snapshot, has))
    )
      return source;
  }
  const files = filesUnder(snapshot.folder, 3);
  if (quant === undefined && files.some((file) => file.includes(".safetensors"))) return undefined;
  const [file, ...others] = matchingModels(files, quant);
  if (!file || others.length > 0 || !partsOf(file).every(has)) return undefined;
  const source = snapshotGguf(snapshot, file, chooseProjector(files.filter(has), file, true));
  return {
    ...source,
    projectorAdvice: `If its repository has an mmproj file, \`plumbline pull ${source.name}\` adds it.`,
  };
}

/** Transformers fetches an embedder without the files that say how it pools, and only the hub knows if it has any. */
function mayLackPooling({ repository, folder }: Snapshot, has: (file: string) => boolean): boolean {
  if (isOffline() || (has("modules.json") && has(POOLING_FILE) && encoderFiles(folder, has).every(has))) return false;
  const classes = readConfig(folder, {}).list("architectures") ?? [];
  return has("modules.json") || /embed/i.test(repository) || classes.some((name) => String(name).endsWith("Model"));
}

function hasWeights(folder: string, has: (file: string) => boolean): boolean {
  try {
    return weightFiles(folder, has).length > 0;
  } catch (error) {
    if (error instanceof SetupError) return false;
    throw error;
  }
}

// Chooses between a checkpoint's conversions with and without its MTP head, and makes the one that is wanted.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import { weightFiles } from "./checkpoint/files.ts";
import { explainDiskError } from "./files/disk.ts";
import { isOffline, withHubSettings } from "./hub/environment.ts";
import type { CheckpointSource, PrepareOptions } from "./source.ts";
import { type Conversion, conversionsFolder, findConversion, type Recipe } from "./store/conversions.ts";

type Convert = (source: CheckpointSource, recipe: Recipe, wanted: PrepareOptions) => Promise<Conversion>;

/** A conversion with a head also serves without it, since libllama then leaves those tensors on the disk. */
export function storedConversion(recipe: Recipe): Conversion | undefined {
  return findConversion(recipe) ?? findConversion({ ...recipe, head: true });
}

/** A head changes no answer, so one that cannot be had is a warning. `recipe` is the one without it. */
export async function conversionFor(
  source: CheckpointSource,
  recipe: Recipe,
  wanted: PrepareOptions,
  convert: Convert,
): Promise<Conversion> {
  const usual = async (): Promise<Conversion> => {
    const stored = storedConversion(recipe);
    if (stored) return stored;
    // Quantising starts from whichever conversion there is, and so needs no weights.
    const { head } = storedConversion({ ...recipe, quantization: null }) ?? {};
    return await convert(source, { ...recipe, head }, wanted);
  };
  if (!wanted.withHead) return usual();
  try {
    return (await convertWithHead(source, recipe, wanted, convert)) ?? (await usual());
  } catch (error) {
    const explained = explainDiskError(error);
    if (!(explained instanceof SetupError)) throw error;
    const conversion = await usual();
    wanted.log(`Warning: ${source.name} is served without an MTP head. ${explained.message}`);
    return conversion;
  }
}

/** Undefined if the checkpoint has no head. */
async function convertWithHead(
  source: CheckpointSource,
  recipe: Recipe,
  wanted: PrepareOptions,
  convert: Convert,
): Promise<Conversion | undefined> {
  const headed: Recipe = { ...recipe, head: true };
  const stored = findConversion(headed);
  if (stored) return stored;
  if (findConversion({ ...headed, quantization: null })) return convert(source, headed, wanted);

  const isConverted = (findConversion(recipe) ?? findConversion({ ...recipe, quantization: null })) !== undefined;
  const isGone = isConverted && !isOnDisk(source, () => weightFiles(source.folder, source.has));
  const [{ planConversion }, { hasHead, headedName, mayHaveHead }] = await Promise.all([
    import("./convert/convert.ts"),
    import("./convert/head.ts"),
  ]);
  const plan = planConversion(source.folder, recipe.overrides, source.tokenizer?.folder);
  if (!mayHaveHead(plan)) return undefined;
  if (isGone) {
    throw new SetupError(
      "It was converted without one, and its safetensors have been removed. " +
        `To fetch them again, run \`plumbline rm ${source.name}\` and then this command.`,
    );
  }
  if (
    !(await hasHead(plan, source, (bytes) => [{ path: conversionsFolder(), bytes, purpose: "the converted model" }]))
  ) {
    return undefined;
  }
  const isWhole = isOnDisk(source, () => weightFiles(source.folder, source.has, headedName));
  return convert(isWhole || !source.isUnfetched || isOffline() ? source : await onHub(source, wanted), headed, wanted);
}

function isOnDisk({ folder }: CheckpointSource, files: () => readonly string[]): boolean {
  try {
    return files().every((file) => existsSync(join(folder, file)));
  } catch (error) {
    if (error instanceof SetupError) return false;
    throw error;
  }
}

/** A head may have a shard of its own, which the first download left. It must come from the same commit. */
async function onHub(
  { name, revision, tokenizer }: CheckpointSource,
  wanted: PrepareOptions,
): Promise<CheckpointSource> {
  const [{ listRepository }, { remoteSource }] = await Promise.all([
    import("./hub/listing.ts"),
    import("./hub/remote-source.ts"),
  ]);
  const listing = await withHubSettings({ triesOnce: true }, () => listRepository(name, revision));
  return { ...((await remoteSource(listing, undefined, wanted)) as CheckpointSource), tokenizer };
}

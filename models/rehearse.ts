// Works out what `pull` would make of a model, from its small files and its weights' headers alone.

import { join } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import { weightFiles } from "./checkpoint/files.ts";
import { mapWeights, planConversion } from "./convert/convert.ts";
import { mapTower } from "./convert/convert-tower.ts";
import { alreadyQuantized, stepsOf } from "./convert/make-model.ts";
import { openShards } from "./convert/weights/safetensors.ts";
import { fileMetadata } from "./convert/write-tensors.ts";
import { explainDiskError, type Need } from "./files/disk.ts";
import { quantOf } from "./gguf/choose.ts";
import { describeGguf } from "./gguf/describe.ts";
import { type TensorInfo, tensorBytes } from "./gguf/format.ts";
import { describeProjector } from "./gguf/projector.ts";
import { quantizedTensors } from "./gguf/quantized.ts";
import { ggufBytes } from "./gguf/size.ts";
import { writeGgufOutline } from "./gguf/write.ts";
import { withHubSettings } from "./hub/environment.ts";
import type { ModelFile } from "./metadata/model-file.ts";
import type { Vision } from "./metadata/vision.ts";
import { parseModelName, revisionOf } from "./model-name.ts";
import { outlineSource } from "./outline-source.ts";
import { storedConversion } from "./prepare-head.ts";
import { ggufVision, obstacle, TEXT_ONLY, towerWork, wantsTower } from "./prepare-vision.ts";
import { methodWarning } from "./quantization.ts";
import { ggufWarnings, recipeFor, wideFp8Notes } from "./recipe.ts";
import { type ResolveOptions, wantedBy } from "./resolve.ts";
import type { CheckpointSource, GgufSource, PrepareOptions } from "./source.ts";
import { type Conversion, conversionsFolder, findConversion } from "./store/conversions.ts";
import { recordedSettings, towerPath } from "./store/tower.ts";

export interface Rehearsal {
  /** Its files have their headers and sizes, but may have no weights. They are from before any `--quantization`. */
  readonly model: ModelFile;
  readonly architecture: string;
  /** As they would be served. */
  readonly tensors: readonly TensorInfo[];
  readonly weightBytes: number;
  /** Whether that size is foretold, and not exact. */
  readonly isRough: boolean;
  readonly download?: Need;
  /** What would be added to the store for good, and only while quantising. */
  readonly kept: Need;
  readonly passing: Need;
}

/** A GGUF, or the outline of one, with what it would take to make, and the type that it would then be quantised to. */
interface Draft {
  readonly path: string;
  readonly isNew: boolean;
  readonly quantization?: string | null;
  readonly tower?: { readonly vision: Vision; readonly isNew: boolean };
}

/** Leaves nothing in the caches. Its stand-ins go into `folder`, and the notes of a start to `options.log`. */
export async function rehearseModel(name: string, options: ResolveOptions, folder: string): Promise<Rehearsal> {
  const wanted = wantedBy(options);
  try {
    return await withHubSettings({ token: options.token, cache: options.cache, log: wanted.log }, async () => {
      const model = parseModelName(name);
      const { source, download } = await outlineSource(
        model,
        revisionOf(options.revision),
        wanted,
        join(folder, "source"),
      );
      const draft =
        source.kind === "gguf"
          ? draftOfGguf(source, wanted)
          : await draftOfCheckpoint(source, wanted, folder, !!download);
      return { ...sizesOf(draft), download: download?.() };
    });
  } catch (error) {
    throw explainDiskError(error);
  }
}

function sizesOf({ path, isNew, quantization, tower }: Draft): Omit<Rehearsal, "download"> {
  const { model, metadata, tensors: before } = describeGguf(path);
  const tensors = quantization ? quantizedTensors(before, quantization) : before;
  const total = (some: readonly TensorInfo[]): number => some.reduce((sum, each) => sum + tensorBytes(each), 0);
  const weightBytes = ggufBytes(path) - total(before) + total(tensors);
  const towerBytes = tower?.isNew ? ggufBytes(tower.vision.path) : 0;
  const inStore = (bytes: number, purpose: string): Need => ({ path: conversionsFolder(), bytes, purpose });
  return {
    model: { ...model, vision: tower?.vision },
    architecture: String(metadata.get("general.architecture")),
    ...{ tensors, weightBytes, isRough: !!quantization },
    kept: inStore((isNew || quantization ? weightBytes : 0) + towerBytes, "converted copy"),
    passing: inStore(isNew && quantization ? ggufBytes(path) : 0, "copy to quantise"),
  };
}

function draftOfGguf(source: GgufSource, wanted: PrepareOptions): Draft {
  const { model, metadata, packedType } = describeGguf(source.path);
  const vision = model.pooling ? undefined : ggufVision(source, metadata, wanted);
  for (const warning of ggufWarnings(source, wanted)) wanted.log(warning);
  const draft = { path: source.path, isNew: false, tower: vision && { vision, isNew: false } };
  const { type } = wanted.quantization;
  if (!type || (packedType && quantOf(source.path).toLowerCase() === type)) return draft;
  if (packedType) throw alreadyQuantized(source.name, packedType);
  const stored = findConversion(recipeFor(source, { ...wanted, overrides: {} }));
  return stored ? { ...draft, path: stored.path } : { ...draft, quantization: type };
}

async function draftOfCheckpoint(
  source: CheckpointSource,
  wanted: PrepareOptions,
  folder: string,
  mayLackWeights: boolean,
): Promise<Draft> {
  const recipe = recipeFor(source, wanted);
  const stored = storedConversion(recipe);
  const withTower = async (draft: Draft, copy: Conversion | undefined): Promise<Draft> => {
    if (!wantsTower(source, wanted) || describeGguf(draft.path).model.pooling) return draft;
    if (!copy || recordedSettings(copy.folder) === undefined) {
      return { ...draft, tower: await outlineTower(source, wanted, towerPath(folder)) };
    }
    return { ...draft, tower: { vision: describeProjector(towerPath(copy.folder)), isNew: copy !== stored } };
  };
  const tell = (notes: readonly string[], method: string | null): void => {
    const warnings = [...wideFp8Notes(source, wanted, stored), ...methodWarning(wanted.quantization, method)];
    for (const line of [...notes, ...warnings]) wanted.log(line);
  };
  if (stored) {
    tell(stored.notes, stored.method);
    return withTower({ path: stored.path, isNew: false }, stored);
  }
  const plan = planConversion(source.folder, wanted.overrides);
  const { quantization, unquantized, widensFp8 } = stepsOf(plan, recipe);
  const path = unquantized?.path ?? join(folder, "model.gguf");
  let { notes } = plan;
  if (!unquantized) {
    const files = weightFiles(source.folder, source.has);
    await source.fetch(files, () => []);
    using shards = openShards(source.folder, files);
    const mapped = mapWeights(plan, shards, { widensFp8, isRehearsal: mayLackWeights });
    writeGgufOutline(path, fileMetadata(plan.metadata, mapped.tensors), mapped.tensors);
    if (!quantization) notes = mapped.notes;
  }
  tell(notes, plan.precision.method ?? null);
  return withTower({ path, isNew: !unquantized, quantization }, unquantized);
}

async function outlineTower(source: CheckpointSource, wanted: PrepareOptions, path: string): Promise<Draft["tower"]> {
  const work = await towerWork(source, wanted);
  if (typeof work === "object") await source.fetch(work.files, () => []);
  try {
    if (typeof work === "string") throw new SetupError(work);
    using shards = openShards(source.folder, work.files);
    const tensors = mapTower(work.plan, shards);
    writeGgufOutline(path, fileMetadata(work.plan.metadata, tensors), tensors);
    return { vision: describeProjector(path), isNew: true };
  } catch (error) {
    wanted.log(`${TEXT_ONLY} ${obstacle(error)}`);
    return undefined;
  }
}

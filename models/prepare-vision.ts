// Finds or converts a model's vision tower. Without one the model still serves text, and the log says why.

import { copyFileSync } from "node:fs";
import { SetupError } from "../common/setup-error.ts";
import { hasVisionConfig } from "./checkpoint/config.ts";
import { PROCESSOR_FILES, weightFiles } from "./checkpoint/files.ts";
import { readProcessorSettings } from "./checkpoint/processor.ts";
import { Unsupported } from "./checkpoint/unsupported.ts";
import type { TowerPlan } from "./convert/convert-tower.ts";
import { DiskError, explainDiskError } from "./files/disk.ts";
import { onInterrupt } from "./files/on-interrupt.ts";
import { describeProjector, mayHaveTower } from "./gguf/projector.ts";
import type { GgufHeader } from "./gguf/read.ts";
import type { Vision } from "./metadata/vision.ts";
import type { CheckpointSource, GgufSource, PrepareOptions } from "./source.ts";
import { type Conversion, listConversions, storeTower } from "./store/conversions.ts";
import { recordedSettings, towerPath } from "./store/tower.ts";

export const TEXT_ONLY = "This model serves text only.";

/** What went wrong, as a sentence for the log. An error that is not the checkpoint's or the disk's is thrown on. */
export function obstacle(error: unknown): string {
  if (error instanceof Unsupported) return `Its vision tower cannot be converted: ${error.what}.`;
  const explained = explainDiskError(error);
  if (explained instanceof SetupError) return explained.message;
  throw error;
}

export function ggufVision(
  source: GgufSource,
  model: GgufHeader["metadata"],
  wanted: PrepareOptions,
): Vision | undefined {
  if (wanted.textOnly) return undefined;
  try {
    if (source.projector) return describeProjector(source.projector, model);
  } catch (error) {
    wanted.log(`${TEXT_ONLY} ${obstacle(error)}`);
    return undefined;
  }
  const advice = source.projectorAdvice;
  if (advice && mayHaveTower(String(model.get("general.architecture")))) wanted.log(`${TEXT_ONLY} ${advice}`);
  return undefined;
}

interface TowerWork {
  readonly plan: TowerPlan;
  readonly files: readonly string[];
}

/** What converting a checkpoint's tower takes, or why it cannot be done now. */
export async function towerWork(source: CheckpointSource, wanted: PrepareOptions): Promise<TowerWork | string> {
  const { folder, has, isUnfetched = () => false } = source;
  const unfetched = `For images, add its vision tower with \`plumbline pull ${source.name}\`, with the same flags.`;
  try {
    if (!readProcessorSettings(folder) && PROCESSOR_FILES.some(isUnfetched)) return unfetched;
    const plan = (await import("./convert/convert-tower.ts")).planTower(folder, wanted.overrides);
    const files = weightFiles(folder, (file) => has(file) || isUnfetched(file), plan.nameOf);
    return files.some(isUnfetched) ? unfetched : { plan, files };
  } catch (error) {
    return obstacle(error);
  }
}

export function wantsTower({ folder }: CheckpointSource, { textOnly, overrides }: PrepareOptions): boolean {
  return !textOnly && hasVisionConfig(folder, overrides);
}

export async function checkpointVision(
  source: CheckpointSource,
  conversion: Conversion,
  wanted: PrepareOptions,
): Promise<Vision | undefined> {
  if (!wantsTower(source, wanted)) return undefined;
  const problem = await ensureTower(source, conversion, wanted);
  if (problem === undefined) return describeProjector(towerPath(conversion.folder));
  wanted.log(`${TEXT_ONLY} ${problem}`);
  return undefined;
}

/** Gives the reason if the conversion is left with no tower that can be used. */
async function ensureTower(
  source: CheckpointSource,
  conversion: Conversion,
  wanted: PrepareOptions,
): Promise<string | undefined> {
  let settings: string | undefined;
  try {
    settings = JSON.stringify(readProcessorSettings(source.folder));
  } catch (error) {
    return obstacle(error);
  }
  // The pixels' scaling is in the tower's file, so a change to the processor's settings converts it anew.
  const isCurrent = ({ folder }: Conversion): boolean => {
    const recorded = recordedSettings(folder);
    return recorded !== undefined && recorded === (settings ?? recorded);
  };
  if (isCurrent(conversion)) return undefined;

  // A quantised copy has the same tower as the model that it was made from, whose weights may be gone.
  const keyOf = (each: Conversion): string => JSON.stringify([each.source, each.revision, each.overrides]);
  const twin = listConversions().find((each) => keyOf(each) === keyOf(conversion) && isCurrent(each));
  const work = twin ?? (await towerWork(source, wanted));
  if (typeof work === "string") return work;
  // The tower is a small part of the shards that hold it, so its room is checked once they can be read.
  if ("plan" in work) await source.fetch(work.files, () => []);
  try {
    await storeTower(conversion, wanted.log, isCurrent, async (target, abandon) => {
      if (!("plan" in work)) return copyFileSync(towerPath(work.folder), target);
      using _guard = onInterrupt(abandon);
      await (await import("./convert/convert-tower.ts")).convertTower(work.plan, work.files, target, wanted.log);
    });
    return undefined;
  } catch (error) {
    if (wanted.needsTower && explainDiskError(error) instanceof DiskError) throw error;
    return obstacle(error);
  }
}

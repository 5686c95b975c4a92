// Finds a checkpoint's multi-token prediction head, and plans a conversion that keeps it.

import { join } from "node:path";
import { textName, weightFiles } from "../checkpoint/files.ts";
import { readJsonFields } from "../files/json-fields.ts";
import type { CheckpointSource } from "../source.ts";
import { headedMapping } from "./architectures/parts/mtp.ts";
import type { ConversionPlan } from "./convert.ts";
import { openShards, readEntries } from "./weights/safetensors.ts";

/** libllama runs only a head's first layer, and gives it the model's own embeddings and output. */
const QWEN_HEAD = /^(?:model\.|language_model\.)*(mtp\.(?:fc|norm|pre_fc_norm_\w+|layers\.0)\..+)$/;

/** As `textName`, with the tensors of a head that is stored apart from the layers. */
export function headedName(name: string): string | undefined {
  return textName(name) ?? QWEN_HEAD.exec(name)?.[1];
}

export function planWithHead(plan: ConversionPlan): ConversionPlan {
  const model = headedMapping(plan.model) ?? plan.model;
  const prefixed = Object.entries(model.metadata).map(([key, value]) => [
    `${plan.architecture.ggufName}.${key}`,
    value,
  ]);
  return { ...plan, model, nameOf: headedName, metadata: { ...plan.metadata, ...Object.fromEntries(prefixed) } };
}

/** Whether libllama has a graph for a head of this model. */
export function mayHaveHead({ model, pools }: ConversionPlan): boolean {
  return !pools && headedMapping(model) !== undefined;
}

/**
 * A config cannot tell, since fine-tuning and quantising drop a head and keep its keys. Weights in one file have no
 * index to tell either, so they are fetched, if the disks have the room that `later` wants.
 */
export async function hasHead(
  { model }: ConversionPlan,
  source: CheckpointSource,
  later: Parameters<CheckpointSource["fetch"]>[1],
): Promise<boolean> {
  const sign = `${headedMapping(model)?.sign}.`;
  const isSign = (name: string): boolean => headedName(name)?.startsWith(sign) ?? false;
  const files = weightFiles(source.folder, source.has);
  if (files[0] !== "model.safetensors" || files.length > 1) return indexedNames(source.folder).some(isSign);
  await source.fetch(files, later);
  using shards = openShards(source.folder, files);
  return shards.flatMap(readEntries).some(({ name }) => isSign(name)) || indexedNames(source.folder).some(isSign);
}

function indexedNames(folder: string): string[] {
  return Object.keys(readJsonFields(join(folder, "model.safetensors.index.json")).section("weight_map").json);
}

// Converts a checkpoint's vision tower into a GGUF file in llama.cpp's `mmproj` form, a chunk at a time.

import { isObject, type Json, type JsonObject } from "../../common/json.ts";
import { readConfig, withDefaults } from "../checkpoint/config.ts";
import { textName, towerName } from "../checkpoint/files.ts";
import { type Precision, readPrecision } from "../checkpoint/precision.ts";
import { readProcessorSettings } from "../checkpoint/processor.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import { JsonFields } from "../files/json-fields.ts";
import type { Log } from "../files/progress.ts";
import { fixedSettings } from "../gguf/projector.ts";
import type { GgufTensor, Metadata } from "../gguf/write.ts";
import { VISION_KEYS } from "../metadata/vision.ts";
import { findArchitecture } from "./architectures/table.ts";
import { asBf16, asF32 } from "./tensors/floats.ts";
import { isInteger, type Tensor } from "./tensors/tensor.ts";
import { readTokenizer } from "./tokenizer/tekken.ts";
import { TOWERS } from "./towers/table.ts";
import type { TowerMapping } from "./towers/tower.ts";
import { openShards, type Shard } from "./weights/safetensors.ts";
import { openWeights } from "./weights/weights.ts";
import { ggufTensor, writeTensors } from "./write-tensors.ts";

/** All of a tower's conversion that the small files decide. */
export interface TowerPlan {
  readonly folder: string;
  readonly mapping: TowerMapping;
  readonly metadata: Metadata;
  readonly precision: Precision;
  /** The name by which the mapping asks for one of the checkpoint's tensors, if it may need that one. */
  nameOf(tensor: string): string | undefined;
}

export function planTower(folder: string, overrides: JsonObject): TowerPlan {
  const written = readConfig(folder, overrides);
  const architecture = findArchitecture(written);
  const tower = TOWERS.get(architecture);
  if (!tower) throw new Unsupported(`the ${architecture.title} architecture has no vision tower`);
  const settings = readProcessorSettings(folder);
  if (!settings) throw new Unsupported("it has no preprocessor_config.json");
  const processor = new JsonFields({ ...tower.normalization, ...settings }, `the processor's config in ${folder}`);
  const config = withDefaults(withDefaults(written, architecture.defaults), tower.defaults);
  const mapping = tower.describe(config, (key, usual) => tokenId(folder, processor.string(key) ?? usual));
  checkSettings(processor, mapping);
  const keys = { ...mapping.metadata, projection_dim: { u32: config.size("hidden_size") }, ...scaling(processor) };
  return {
    folder,
    mapping,
    metadata: {
      "general.architecture": "clip",
      "general.type": "mmproj",
      "clip.has_vision_encoder": true,
      "clip.projector_type": mapping.projector,
      [`clip.use_${mapping.activation}`]: true,
      ...Object.fromEntries(Object.entries(keys).map(([key, value]) => [`clip.vision.${key}`, value])),
      [VISION_KEYS.processor]: mapping.processor,
      [VISION_KEYS.bidirectional]: mapping.bidirectional,
      [VISION_KEYS.settings]: JSON.stringify(settings),
    },
    precision: readPrecision(folder, config),
    nameOf: (name) => towerName(name) ?? (textName(name) === tower.borrows ? tower.borrows : undefined),
  };
}

function tokenId(folder: string, spelling: string): number {
  const { tokenizer } = readTokenizer(folder);
  const added = tokenizer.sections("added_tokens").find((token) => token.string("content") === spelling);
  const id = added?.number("id") ?? tokenizer.section("model").section("vocab").number(spelling);
  if (id === undefined) throw new Unsupported(`its tokenizer has no token ${spelling}`);
  return id;
}

/** A processor that cuts images otherwise than the tower takes them fails in Transformers too. */
function checkSettings(processor: JsonFields, { projector, metadata }: TowerMapping): void {
  // A size may be one number, or a height and a width.
  const extents = (size: Json): Json[] => (isObject(size) ? Object.values(size) : [size]).filter(Boolean);
  const fixed = fixedSettings(projector, (key) => (metadata[key] as { u32: number }).u32);
  for (const [key, due] of Object.entries(fixed)) {
    if (extents(processor.get(key) ?? due).some((extent) => extent !== extents(due)[0])) {
      throw processor.fault(key, `${JSON.stringify(due)}, as the tower's is`);
    }
  }
}

/** A pixel is always divided by 255 and then normalised by these keys. They give what the processor would. */
function scaling(processor: JsonFields): Metadata {
  const gain = 255 * (processor.flag("do_rescale") === false ? 1 : (processor.number("rescale_factor") ?? 1 / 255));
  const channels = (key: string, neutral: number): Float32Array => {
    const given = [processor.flag("do_normalize") === false ? neutral : processor.get(key)].flat();
    const values = Float32Array.from([0, 1, 2], (channel) => Number(given[channel % given.length]) / gain);
    if (values.every(Number.isFinite) && !(neutral === 1 && values.includes(0))) return values;
    throw processor.fault(key, "a number for each colour");
  };
  return { image_mean: channels("image_mean", 0), image_std: channels("image_std", 1) };
}

export async function convertTower(plan: TowerPlan, files: readonly string[], target: string, log: Log): Promise<void> {
  using shards = openShards(plan.folder, files);
  await writeTensors(target, plan.metadata, mapTower(plan, shards), "vision tower", log);
}

export function mapTower(plan: TowerPlan, shards: readonly Shard[]): GgufTensor[] {
  const { blockShape, integers } = plan.precision;
  const { weights, unread } = openWeights(shards, blockShape, plan.nameOf, { integers, widensFp8: true });
  const named = Object.entries(plan.mapping.tensors(weights));
  const tensors = named.flatMap(([name, tensor]) => (tensor ? [ggufTensor(name, fitToEngine(name, tensor))] : []));
  // SigLIP may come with the head that it was trained with.
  const stray = [...unread].find((name) => !name.startsWith("tower.head."));
  if (stray) throw new Unsupported(`its tensor ${stray} has no place in the tower`);
  return tensors;
}

/** ggml adds and scales in F32 and has no BF16 convolution, and a tower has no place for NVFP4's outer scale. */
function fitToEngine(name: string, tensor: Tensor): Tensor {
  if (tensor.shape.length === 1 || (name.startsWith("v.patch_embd.") && tensor.shape.length === 4))
    return asF32(tensor);
  return tensor.type === "NVFP4" || tensor.type === "MXFP4" || isInteger(tensor.type) ? asBf16(tensor) : tensor;
}

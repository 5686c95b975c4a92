// Converts a safetensors checkpoint into a GGUF file, a chunk at a time.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { JsonObject } from "../../common/json.ts";
import { readConfig, textConfig, withDefaults } from "../checkpoint/config.ts";
import { readDefaults } from "../checkpoint/defaults.ts";
import { otherTokenizerFiles } from "../checkpoint/files.ts";
import { usesWordList } from "../checkpoint/modules.ts";
import { type Precision, readPrecision } from "../checkpoint/precision.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import type { Log } from "../files/progress.ts";
import type { GgufTensor, Metadata } from "../gguf/write.ts";
import { SAMPLING_KEYS } from "../metadata/sampling-keys.ts";
import type { Architecture, ModelMapping, Tensors } from "./architectures/architecture.ts";
import { findArchitecture } from "./architectures/table.ts";
import { readRole } from "./role.ts";
import { kindsOf, roundingNotes } from "./rounding-notes.ts";
import { asBf16, asF32, vector } from "./tensors/floats.ts";
import type { Tensor } from "./tensors/tensor.ts";
import { mapTokenizer } from "./tokenizer/map-tokenizer.ts";
import { TOWERS } from "./towers/table.ts";
import type { Reading } from "./weights/reading.ts";
import { openShards, type Shard } from "./weights/safetensors.ts";
import { openWeights } from "./weights/weights.ts";
import { ggufTensor, writeTensors } from "./write-tensors.ts";

/** All of a conversion that the small files decide. Making one refuses a model before its weights are fetched. */
export interface ConversionPlan {
  readonly folder: string;
  readonly architecture: Architecture;
  readonly model: ModelMapping;
  readonly pools: boolean;
  readonly hears: true | undefined;
  readonly precision: Precision;
  /** Which of the checkpoint's tensors it takes, if not those of `textName`. */
  readonly nameOf?: (tensor: string) => string | undefined;
  readonly metadata: Metadata;
  /** What the operator should know about the result, at every start. */
  readonly notes: readonly string[];
}

export function planConversion(folder: string, overrides: JsonObject, tokenizerFolder = folder): ConversionPlan {
  const written = readConfig(folder, overrides);
  const architecture = findArchitecture(written);
  const config = withDefaults(written, architecture.defaults);
  const precision = readPrecision(folder, config);
  const has = (file: string): boolean => existsSync(join(tokenizerFolder, file));
  if (!has("tokenizer.json") && otherTokenizerFiles(has).length === 0 && !usesWordList(has)) {
    throw new Unsupported("it has no tokenizer.json, tekken.json or tiktoken.model");
  }
  const declared = readRole(folder, config, architecture, tokenizerFolder);
  const model = architecture.describe(config, declared.role);
  const tokenizer = mapTokenizer(tokenizerFolder, config);
  const speech = architecture.speechMetadata?.(folder, config);
  const prefixed = Object.entries(model.metadata).map(([key, value]) => [`${architecture.ggufName}.${key}`, value]);
  const read = new Set([...config.asked, ...written.asked, ...Object.keys(TOWERS.get(architecture)?.defaults ?? {})]);
  const idle = Object.keys(textConfig(overrides)).filter((key) => !read.has(key));
  return {
    folder,
    architecture,
    model,
    pools: declared.role.kind !== "generate",
    hears: speech && true,
    precision,
    metadata: {
      "general.architecture": architecture.ggufName,
      ...defaultsMetadata(folder),
      ...Object.fromEntries(prefixed),
      ...tokenizer.metadata,
      ...declared.metadata,
      ...speech,
    },
    notes: [
      ...(config.get("audio_config") ? ["This checkpoint's audio tower is left out, so it takes no sound."] : []),
      ...(model.notes ?? []),
      ...tokenizer.notes,
      ...declared.notes,
      ...idle.map((key) => `--hf-overrides: ${key} has no effect on this model.`),
    ],
  };
}

/** With these, the converted file also serves by itself, away from its checkpoint. */
function defaultsMetadata(folder: string): Metadata {
  const { samplingDefaults, chatTemplate } = readDefaults(folder);
  const sampling = SAMPLING_KEYS.flatMap(({ name, gguf }) => {
    const value = samplingDefaults[name];
    return value === undefined ? [] : [[gguf, name === "topK" ? { i32: value } : { f32: value }]];
  });
  return { ...Object.fromEntries(sampling), "tokenizer.chat_template": chatTemplate };
}

/** Writes the GGUF, and returns the plan's notes with those that the weights gave rise to. */
export async function convert(
  plan: ConversionPlan,
  weightFiles: readonly string[],
  target: string,
  log: Log,
  { widensFp8 }: Pick<Reading, "widensFp8"> = {},
): Promise<string[]> {
  using shards = openShards(plan.folder, weightFiles);
  let hasRoundedScales = false;
  const onRoundedScale = (scale: number): void => {
    if (!Number.isFinite(Math.f16round(scale)))
      throw new Unsupported(`it has a scale of ${scale}, which F16 cannot hold`);
    hasRoundedScales = true;
  };
  const { tensors, notes } = mapWeights(plan, shards, { widensFp8, onRoundedScale });
  await writeTensors(target, plan.metadata, tensors, "model", log);
  return hasRoundedScales ? [...notes, "Some of the integer weights' scales are rounded to F16."] : notes;
}

/** The GGUF's tensors, which read the shards when they are written, and what the operator should know of them. */
export function mapWeights(
  plan: ConversionPlan,
  shards: readonly Shard[],
  reading: Reading,
): { tensors: GgufTensor[]; notes: string[] } {
  const { blockShape, integers } = plan.precision;
  const { weights, unread } = openWeights(shards, blockShape, plan.nameOf, { ...reading, integers });
  const named = plan.model.tensors(weights);
  const { tensors, widened } = fitToEngine(named, plan.architecture);
  // A checkpoint may hold more layers than its config uses, such as a prediction head stored as a last layer.
  const stray = [...unread].find((name) => !(Number(/^layers\.(\d+)\./.exec(name)?.[1]) >= plan.model.layerCount));
  if (stray) throw new Unsupported(`its tensor ${stray} has no place in the ${plan.architecture.title} architecture`);
  const notes = [...plan.notes, ...roundingNotes(named)];
  if (widened.length > 0) {
    notes.push(`The engine cannot run this model's ${kindsOf(widened)} weights as NVFP4, so they are widened to BF16.`);
  }
  return { tensors, notes };
}

/** Gives each tensor a type that libllama can compute with in its place, and NVFP4's outer scales their own tensors. */
function fitToEngine(named: Tensors, { dropsScale }: Architecture): { tensors: GgufTensor[]; widened: string[] } {
  const tensors: GgufTensor[] = [];
  const widened: string[] = [];
  const add = (name: string, tensor: Tensor): void => {
    tensors.push(ggufTensor(name, tensor));
  };
  for (const [name, tensor] of Object.entries(named)) {
    if (!tensor) continue;
    // libllama aborts on a feed-forward weight that has both a scale and a bias.
    const isBiased = name.includes(".ffn_") && named[name.replace(/weight$/, "bias")] !== undefined;
    if (tensor.shape.length === 1 || name.endsWith(".bias")) {
      add(name, asF32(tensor));
    } else if (tensor.scales && (name === "token_embd.weight" || isBiased || dropsScale?.test(name))) {
      add(name, asBf16(tensor));
      widened.push(name);
    } else {
      add(name, tensor);
      if (tensor.scales) add(name.replace(/weight$/, "scale"), vector(tensor.scales));
    }
  }
  return { tensors, widened };
}

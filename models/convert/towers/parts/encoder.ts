// Maps what all vision transformers share: their sizes, their activation and their list of layers.

import type { JsonObject } from "../../../../common/json.ts";
import { Unsupported } from "../../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import type { Tensors } from "../../architectures/architecture.ts";
import { linear } from "../../architectures/parts/blocks.ts";
import { requireSetting } from "../../architectures/parts/decoder.ts";
import { range } from "../../tensors/tensor.ts";
import type { Weights } from "../../weights/weights.ts";
import type { TowerMapping } from "../tower.ts";

export const SIGLIP_NORMALIZATION: JsonObject = { image_mean: 0.5, image_std: 0.5 };
export const CLIP_NORMALIZATION: JsonObject = {
  image_mean: [0.48145466, 0.4578275, 0.40821073],
  image_std: [0.26862954, 0.26130258, 0.27577711],
};

export interface Encoder {
  readonly layerCount: number;
  readonly headCount: number;
  readonly epsilon: number;
  /** For a tower that takes any size, one that it can take. */
  readonly imageSize: number;
}

export function encoderMetadata(vision: JsonFields, encoder: Encoder): Metadata {
  for (const key of ["num_channels", "in_channels", "in_chans"]) requireSetting(vision, key, 3);
  return {
    block_count: { u32: encoder.layerCount },
    embedding_length: { u32: vision.size("hidden_size") },
    feed_forward_length: { u32: vision.size("intermediate_size") },
    "attention.head_count": { u32: encoder.headCount },
    "attention.layer_norm_epsilon": { f32: encoder.epsilon },
    image_size: { u32: encoder.imageSize },
    patch_size: { u32: vision.size("patch_size") },
  };
}

/** The layers have only GELU's tanh form, which is within 0.0005 of the exact one. */
export function activation(config: JsonFields, key: string): TowerMapping["activation"] {
  const name = config.string(key);
  if (name === "silu") return name;
  if (name === "gelu" || name === "gelu_pytorch_tanh" || name === "gelu_new") return "gelu";
  throw new Unsupported(`its config sets ${key} to ${JSON.stringify(name)}, and the engine only has GELU and SiLU`);
}

export function ropeMetadata(vision: JsonFields, usualBase: number): Metadata {
  const base = vision.section("rope_parameters").number("rope_theta") ?? vision.number("rope_theta") ?? usualBase;
  return { "rope.freq_base": { f32: base } };
}

/** `layer` gives one layer's tensors, named as in GGUF after `v.blk.N.`. */
export function encoderLayers(count: number, layers: Weights, layer: (weights: Weights) => Tensors): Tensors {
  const named = (index: number) =>
    Object.entries(layer(layers.under(`${index}`))).map(([name, tensor]) => [`v.blk.${index}.${name}`, tensor]);
  return Object.fromEntries(range(count).flatMap(named));
}

/** Layers that have a weight and perhaps a bias, each given as its GGUF name and its name in the checkpoint. */
export function weighted(weights: Weights, names: Readonly<Record<string, string>>): Tensors {
  return Object.assign({}, ...Object.entries(names).map(([to, from]) => linear(to, weights.under(from))));
}

// Maps SigLIP, the tower of Idefics3, SmolVLM and Gemma 3.

import type { JsonFields } from "../../../files/json-fields.ts";
import { asF32 } from "../../tensors/floats.ts";
import type { TowerMapping } from "../tower.ts";
import { activation, encoderLayers, encoderMetadata, weighted } from "./encoder.ts";

export const SIGLIP_DEFAULTS = {
  intermediate_size: 3072,
  num_hidden_layers: 12,
  image_size: 224,
  hidden_act: "gelu_pytorch_tanh",
} as const;

const LAYER = {
  ln1: "layer_norm1",
  attn_q: "self_attn.q_proj",
  attn_k: "self_attn.k_proj",
  attn_v: "self_attn.v_proj",
  attn_out: "self_attn.out_proj",
  ln2: "layer_norm2",
  ffn_up: "mlp.fc1",
  ffn_down: "mlp.fc2",
} as const;

export function patchesPerSide(vision: JsonFields): number {
  return Math.floor(vision.size("image_size") / vision.size("patch_size"));
}

/** `merge` patches by `merge` make one token, by the projector whose tensors `project` gives. */
export function describeSiglip(
  vision: JsonFields,
  projector: string,
  merge: number,
  project: TowerMapping["tensors"],
): TowerMapping {
  if (patchesPerSide(vision) % merge !== 0) throw vision.fault("image_size", "a whole number of merged patches");
  const layerCount = vision.size("num_hidden_layers");
  return {
    projector,
    activation: activation(vision, "hidden_act"),
    metadata: {
      ...encoderMetadata(vision, {
        layerCount,
        headCount: vision.size("num_attention_heads"),
        epsilon: vision.number("layer_norm_eps") ?? 1e-6,
        imageSize: vision.size("image_size"),
      }),
      "projector.scale_factor": { u32: merge },
    },
    tensors(weights) {
      const tower = weights.under("tower");
      return {
        ...weighted(tower, { "v.patch_embd": "embeddings.patch_embedding", "v.post_ln": "post_layernorm" }),
        "v.position_embd.weight": asF32(tower.get("embeddings.position_embedding.weight")),
        ...encoderLayers(layerCount, tower.under("encoder.layers"), (layer) => weighted(layer, LAYER)),
        ...project(weights),
      };
    },
  };
}

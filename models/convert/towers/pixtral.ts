// Converts Pixtral, the tower of Mistral 3.

import { pairedForRope } from "../architectures/parts/blocks.ts";
import { requireSetting } from "../architectures/parts/decoder.ts";
import { pickRows, squeeze } from "../tensors/rearrange.ts";
import {
  activation,
  CLIP_NORMALIZATION,
  encoderLayers,
  encoderMetadata,
  ropeMetadata,
  weighted,
} from "./parts/encoder.ts";
import type { Tower } from "./tower.ts";

const LAYER = {
  ln1: "attention_norm",
  attn_q: "attention.q_proj",
  attn_k: "attention.k_proj",
  attn_v: "attention.v_proj",
  attn_out: "attention.o_proj",
  ln2: "ffn_norm",
  ffn_gate: "feed_forward.gate_proj",
  ffn_up: "feed_forward.up_proj",
  ffn_down: "feed_forward.down_proj",
} as const;

const PROJECTOR = {
  "mm.input_norm": "norm",
  "mm.patch_merger": "patch_merger.merging_layer",
  "mm.1": "linear_1",
  "mm.2": "linear_2",
} as const;

export const pixtralTower: Tower = {
  defaults: {
    vision_config: {
      ...{ hidden_size: 1024, intermediate_size: 4096, num_hidden_layers: 24, num_attention_heads: 16 },
      ...{ image_size: 1024, patch_size: 16, hidden_act: "gelu" },
    },
    ...{ spatial_merge_size: 2, vision_feature_layer: -1, projector_hidden_act: "gelu" },
  },
  normalization: CLIP_NORMALIZATION,
  borrows: "embed_tokens.weight",
  describe(config, tokenId) {
    const vision = config.section("vision_config");
    requireSetting(vision, "model_type", "pixtral");
    requireSetting(config, "vision_feature_layer", -1);
    requireSetting(config, "projector_hidden_act", "gelu");
    const [layerCount, headCount] = [vision.size("num_hidden_layers"), vision.size("num_attention_heads")];
    const headSize = vision.size("hidden_size") / headCount;
    const rowBreak = tokenId("image_break_token", "[IMG_BREAK]");
    return {
      projector: "pixtral",
      activation: activation(vision, "hidden_act"),
      metadata: {
        ...encoderMetadata(vision, { layerCount, headCount, epsilon: 1e-5, imageSize: vision.size("image_size") }),
        ...ropeMetadata(vision, 10_000),
        spatial_merge_size: { u32: config.size("spatial_merge_size") },
      },
      tensors: (weights) => ({
        ...weighted(weights.under("tower"), { "v.patch_embd": "patch_conv", "v.pre_ln": "ln_pre" }),
        ...encoderLayers(layerCount, weights.under("tower.transformer.layers"), (layer) => {
          const tensors = weighted(layer, LAYER);
          const paired = ["attn_q", "attn_k"].map((name) => pairedForRope(tensors, name, headCount, headSize));
          return Object.assign(tensors, ...paired);
        }),
        ...weighted(weights.under("multi_modal_projector"), PROJECTOR),
        // It stands between an image's rows.
        "v.token_embd.img_break": squeeze(pickRows(weights.get("embed_tokens.weight"), [rowBreak])),
      }),
    };
  },
};

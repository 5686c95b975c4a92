// Converts Gemma 4's tower, and the plain embedder that its unified models have in place of one.

import type { JsonFields } from "../../files/json-fields.ts";
import type { Tensors } from "../architectures/architecture.ts";
import { HEAD_NORMS, norms } from "../architectures/parts/blocks.ts";
import { requireSetting } from "../architectures/parts/decoder.ts";
import { pickColumns, pickRows, reshape } from "../tensors/rearrange.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import { activation, encoderLayers, encoderMetadata, ropeMetadata, weighted } from "./parts/encoder.ts";
import type { Tower } from "./tower.ts";

const NORMS = {
  ln1: "input_layernorm",
  attn_post_norm: "post_attention_layernorm",
  ln2: "pre_feedforward_layernorm",
  ffn_post_norm: "post_feedforward_layernorm",
  ...HEAD_NORMS,
} as const;

const MATRICES = {
  attn_q: "self_attn.q_proj",
  attn_k: "self_attn.k_proj",
  attn_v: "self_attn.v_proj",
  attn_out: "self_attn.o_proj",
  ffn_gate: "mlp.gate_proj",
  ffn_up: "mlp.up_proj",
  ffn_down: "mlp.down_proj",
} as const;

const PATCHES = { patch_size: 16, pooling_kernel_size: 3, rms_norm_eps: 1e-6 } as const;
const NORMALIZATION = { do_normalize: false, image_mean: 0, image_std: 1 } as const;

export const gemma4Tower: Tower = {
  defaults: {
    vision_config: {
      ...{ hidden_size: 768, intermediate_size: 3072, num_hidden_layers: 16, hidden_activation: "gelu_pytorch_tanh" },
      ...{ num_attention_heads: 12, num_key_value_heads: 12, head_dim: 64, ...PATCHES },
    },
  },
  normalization: NORMALIZATION,
  describe(config) {
    const vision = config.section("vision_config");
    // An image's tokens take this token's per-layer embedding, and libllama takes the first.
    if (config.number("hidden_size_per_layer_input")) requireSetting(config, "pad_token_id", 0);
    const [layerCount, headCount] = [vision.size("num_hidden_layers"), vision.size("num_attention_heads")];
    requireSetting(vision, "num_key_value_heads", headCount);
    requireSetting(vision, "head_dim", vision.size("hidden_size") / headCount);
    const [patch, merge] = [vision.size("patch_size"), vision.size("pooling_kernel_size")];
    const epsilon = vision.number("rms_norm_eps") ?? 1e-6;
    return {
      projector: "gemma4v",
      activation: activation(vision, "hidden_activation"),
      bidirectional: seesWholeImage(config),
      metadata: {
        ...encoderMetadata(vision, { layerCount, headCount, epsilon, imageSize: 4 * patch * merge }),
        ...ropeMetadata(vision, 100),
        "projector.scale_factor": { u32: merge },
      },
      tensors(weights) {
        const tower = weights.under("tower");
        const kernel = pickColumns(tower.get("patch_embedder.input_proj.weight"), byChannel(patch));
        return {
          "v.patch_embd.weight": reshape(kernel, [vision.size("hidden_size"), 3, patch, patch]),
          "v.position_embd.weight": tower.get("patch_embedder.position_embedding_table"),
          ...encoderLayers(layerCount, tower.under("encoder.layers"), (layer) => ({
            ...norms(layer, NORMS),
            ...clippedMatrices(layer, vision.flag("use_clipped_linears") ?? false),
          })),
          ...(vision.flag("standardize") && {
            "v.std_bias": tower.get("std_bias"),
            "v.std_scale": tower.get("std_scale"),
          }),
          "mm.input_projection.weight": weights.get("embed_vision.embedding_projection.weight"),
        };
      },
    };
  },
};

export const gemma4UnifiedTower: Tower = {
  defaults: { vision_config: { mm_embed_dim: 3840, mm_posemb_size: 1120, ...PATCHES } },
  normalization: NORMALIZATION,
  describe(config) {
    const vision = config.section("vision_config");
    const [patch, merge] = [vision.size("patch_size"), vision.size("pooling_kernel_size")];
    const [width, places] = [vision.size("mm_embed_dim"), vision.size("mm_posemb_size")];
    return {
      projector: "gemma4uv",
      activation: "gelu",
      bidirectional: seesWholeImage(config),
      metadata: {
        block_count: { u32: 0 },
        embedding_length: { u32: width },
        feed_forward_length: { u32: 0 },
        "attention.head_count": { u32: 0 },
        "attention.layer_norm_epsilon": { f32: vision.number("rms_norm_eps") ?? 1e-6 },
        image_size: { u32: 4 * patch * merge },
        patch_size: { u32: patch },
        "projector.scale_factor": { u32: merge },
      },
      tensors(weights) {
        const embedder = weights.under("embed_vision");
        const reordered = (name: string) => pickColumns(embedder.get(name), byChannel(patch * merge));
        // The checkpoint has each place's two axes together, and the graph a table for each axis.
        const byAxis = range(2 * places, (at) => 2 * (at % places) + Math.floor(at / places));
        const table = pickRows(reshape(embedder.get("pos_embedding"), [2 * places, width]), byAxis);
        return {
          "v.patch_norm.1.weight": reordered("patch_ln1.weight"),
          "v.patch_norm.1.bias": reordered("patch_ln1.bias"),
          "v.patch_embd.weight": reordered("patch_dense.weight"),
          "v.patch_embd.bias": embedder.get("patch_dense.bias"),
          "v.position_embd.weight": reshape(table, [2, places, width]),
          ...weighted(embedder, { "v.patch_norm.2": "patch_ln2", "v.patch_norm.3": "pos_norm" }),
          "mm.input_projection.weight": embedder.get("embedding_projection.weight"),
        };
      },
    };
  },
};

function seesWholeImage(config: JsonFields): boolean {
  return config.string("use_bidirectional_attention") === "vision";
}

/** The checkpoint takes a patch a pixel at a time, and the graph a channel at a time. */
function byChannel(side: number): number[] {
  return range(3 * side ** 2, (at) => 3 * (at % side ** 2) + Math.floor(at / side ** 2));
}

/** With `isClipped`, each matrix has bounds on its input and its output. */
function clippedMatrices(layer: Weights, isClipped: boolean): Tensors {
  const bounds = isClipped ? ["input_min", "input_max", "output_min", "output_max"] : [];
  const entries = Object.entries(MATRICES).flatMap(([to, from]) => [
    [`${to}.weight`, layer.get(`${from}.linear.weight`)],
    ...bounds.map((bound) => [`${to}.${bound}`, reshape(layer.get(`${from}.${bound}`), [1])]),
  ]);
  return Object.fromEntries(entries);
}

// Converts LFM2 and LFM2.5: gated short convolutions, with attention every few layers.

import type { JsonFields } from "../../files/json-fields.ts";
import { asF32 } from "../tensors/floats.ts";
import { squeeze } from "../tensors/rearrange.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { amended } from "./parts/amended.ts";
import { norms } from "./parts/blocks.ts";
import {
  describeDecoder,
  keyHeadCount,
  layersOfKind,
  requireEvenHeads,
  requireSetting,
  requireWholeRope,
} from "./parts/decoder.ts";

export const lfm2: Architecture = {
  title: "LFM2",
  classes: ["Lfm2ForCausalLM"],
  ggufName: "lfm2",
  defaults: {
    intermediate_size: 12_288,
    num_key_value_heads: 8,
    max_position_embeddings: 128_000,
    tie_word_embeddings: true,
    block_auto_adjust_ff_dim: true,
    block_ffn_dim_multiplier: 1,
    rope_parameters: { rope_theta: 1_000_000 },
  },
  dropsScale: /\.(ffn_|shortconv\.)/,
  describe(config) {
    requireSetting(config, "conv_bias", false);
    requireEvenHeads(config);
    requireWholeRope(config);
    const isConvolution = convolutionLayers(config);
    const kernel = config.size("conv_L_cache", 3);
    if (kernel < 2) throw config.fault("conv_L_cache", "at least 2");
    const isTied = config.flag("tie_embedding") ?? config.flag("tie_word_embeddings") ?? null;
    return describeDecoder(amended(config, { tie_word_embeddings: isTied }), {
      metadata: {
        feed_forward_length: { u32: feedForwardSize(config) },
        // A layer with no key heads is a convolution.
        "attention.head_count_kv": isConvolution.map((is) => (is ? 0 : keyHeadCount(config))),
        "attention.layer_norm_rms_epsilon": { f32: config.number("norm_eps") ?? 1e-5 },
        "shortconv.l_cache": { u32: kernel },
      },
      finalNorm: ["token_embd_norm", "embedding_norm"],
      layer: (layer, index) => ({
        ...norms(layer, { attn_norm: "operator_norm", ffn_norm: "ffn_norm" }),
        ...(isConvolution[index] ? convolution(layer.under("conv")) : attention(layer.under("self_attn"))),
        "ffn_gate.weight": layer.get("feed_forward.w1.weight"),
        "ffn_up.weight": layer.get("feed_forward.w3.weight"),
        "ffn_down.weight": layer.get("feed_forward.w2.weight"),
      }),
    });
  },
};

/** The first releases list their attention layers by number. */
function convolutionLayers(config: JsonFields): Int32Array {
  const attending = config.list("layer_types") ? undefined : config.list("full_attn_idxs");
  if (!attending) return layersOfKind(config, "conv", 1);
  return Int32Array.from(range(config.size("num_hidden_layers")), (index) => Number(!attending.includes(index)));
}

/** The config may state the size that an ungated block of as many weights would have. */
function feedForwardSize(config: JsonFields): number {
  const stated = config.size("block_ff_dim", config.number("intermediate_size"));
  if (!config.flag("block_auto_adjust_ff_dim")) return stated;
  const gated = Math.floor((2 * stated) / 3);
  const multiplier = config.number("block_ffn_dim_multiplier");
  const step = config.size("block_multiple_of", 256);
  return multiplier === undefined ? gated : step * Math.ceil(Math.floor(multiplier * gated) / step);
}

function convolution(weights: Weights): Tensors {
  return {
    "shortconv.conv.weight": asF32(squeeze(weights.get("conv.weight"))),
    "shortconv.in_proj.weight": weights.get("in_proj.weight"),
    "shortconv.out_proj.weight": weights.get("out_proj.weight"),
  };
}

function attention(weights: Weights): Tensors {
  return {
    ...norms(weights, { attn_q_norm: "q_layernorm", attn_k_norm: "k_layernorm" }),
    "attn_q.weight": weights.get("q_proj.weight"),
    "attn_k.weight": weights.get("k_proj.weight"),
    "attn_v.weight": weights.get("v_proj.weight"),
    "attn_output.weight": weights.get("out_proj.weight"),
  };
}

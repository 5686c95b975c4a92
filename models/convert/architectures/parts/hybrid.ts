// Maps what Qwen's hybrids of linear and full attention share.

import type { JsonObject } from "../../../../common/json.ts";
import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import { asF32 } from "../../tensors/floats.ts";
import { squeeze } from "../../tensors/rearrange.ts";
import type { Tensor } from "../../tensors/tensor.ts";
import type { Weights } from "../../weights/weights.ts";
import type { ModelMapping, Tensors } from "../architecture.ts";
import { attention, HEAD_NORMS, norms, POST_NORMS } from "./blocks.ts";
import { type Decoder, layersOfKind, requireSetting, zeroCentred } from "./decoder.ts";
import type { Mlp } from "./experts.ts";
import { describeWithHead, QWEN_HEAD } from "./mtp.ts";

export const HYBRID_DEFAULTS: JsonObject = { head_dim: 256, rope_parameters: { partial_rotary_factor: 0.25 } };

/** The heads of a linear-attention layer. Each key head serves a group of value heads. */
export interface LinearHeads {
  readonly keys: number;
  readonly values: number;
  readonly size: number;
}

/** The tensors of a linear-attention layer that Qwen3-Next and Qwen3.5 store alike. */
export type SharedTensors = Record<"ssm_a" | "ssm_dt.bias" | "ssm_conv1d.weight" | "ssm_out.weight", Tensor>;

export interface Hybrid {
  readonly mlp: Mlp;
  readonly metadata?: Metadata;
  linearAttention(weights: Weights, heads: LinearHeads, shared: SharedTensors): Tensors;
}

/** Qwen's hybrids: gated DeltaNet layers, with gated full attention every few. */
export function describeHybrid(config: JsonFields, { mlp, metadata, linearAttention }: Hybrid): ModelMapping {
  const heads: LinearHeads = {
    keys: config.size("linear_num_key_heads"),
    values: config.size("linear_num_value_heads"),
    size: config.size("linear_key_head_dim"),
  };
  requireSetting(config, "linear_value_head_dim", heads.size);
  const isLinear = layersOfKind(config, "linear_attention", config.size("full_attention_interval", 4));
  const linearLayer = (weights: Weights): Tensors => ({
    "ssm_norm.weight": weights.get("norm.weight"),
    ...linearAttention(weights, heads, {
      ssm_a: asF32(weights.get("A_log"), (logarithm) => -Math.exp(logarithm)),
      "ssm_dt.bias": weights.get("dt_bias"),
      "ssm_conv1d.weight": asF32(squeeze(weights.get("conv1d.weight"))),
      "ssm_out.weight": weights.get("out_proj.weight"),
    }),
  });
  const decoder: Decoder = {
    metadata: {
      "ssm.conv_kernel": { u32: config.size("linear_conv_kernel_dim") },
      "ssm.state_size": { u32: heads.size },
      "ssm.group_count": { u32: heads.keys },
      "ssm.time_step_rank": { u32: heads.values },
      "ssm.inner_size": { u32: heads.values * heads.size },
      "attention.recurrent_layers": isLinear,
      ...mlp.metadata,
      ...metadata,
    },
    norm: zeroCentred,
    layer: (layer, index) => ({
      ...norms(layer, POST_NORMS, zeroCentred),
      ...(isLinear[index]
        ? linearLayer(layer.under("linear_attn"))
        : { ...attention(layer), ...norms(layer, HEAD_NORMS, zeroCentred) }),
      ...mlp.tensors(layer.under("mlp")),
    }),
  };
  return describeWithHead(config, decoder, QWEN_HEAD, { "attention.recurrent_layers": Int32Array.of(...isLinear, 0) });
}

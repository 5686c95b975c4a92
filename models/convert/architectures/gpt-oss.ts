// Converts gpt-oss.

import { asF32 } from "../tensors/floats.ts";
import { pickColumns, pickRows, transpose } from "../tensors/rearrange.ts";
import { range, type Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { attention, norms, POST_NORMS } from "./parts/blocks.ts";
import { describeDecoder, layersOfKind, requireSetting } from "./parts/decoder.ts";

export const gptOss: Architecture = {
  title: "gpt-oss",
  classes: ["GptOssForCausalLM"],
  ggufName: "gpt-oss",
  defaults: { head_dim: 64, rms_norm_eps: 1e-5, tie_word_embeddings: false, rope_parameters: { rope_theta: 150_000 } },
  describe(config) {
    requireSetting(config, "swiglu_limit", 7);
    requireSetting(config, "swiglu_alpha", 1.702);
    const size = config.size("intermediate_size");
    return describeDecoder(config, {
      metadata: {
        expert_count: { u32: config.size("num_local_experts") },
        expert_used_count: { u32: config.size("num_experts_per_tok") },
        expert_feed_forward_length: { u32: size },
        "attention.sliding_window": { u32: config.size("sliding_window") },
        "attention.sliding_window_pattern": layersOfKind(config, "sliding_attention", 2),
      },
      layer: (layer) => ({
        ...norms(layer, POST_NORMS),
        ...attention(layer),
        "attn_sinks.weight": layer.get("self_attn.sinks"),
        "ffn_gate_inp.weight": asF32(layer.get("mlp.router.weight")),
        "ffn_gate_inp.bias": layer.get("mlp.router.bias"),
        ...experts(layer.under("mlp.experts"), size),
      }),
    });
  },
};

/** The experts are stacked, and their gate and up outputs alternate. */
function experts(weights: Weights, size: number): Tensors {
  // In MXFP4 they are [expert, output, input], as ggml wants. In floats they are [expert, input, output].
  const byOutput = (tensor: Tensor): Tensor => (tensor.type === "MXFP4" ? tensor : transpose(tensor));
  const fused = byOutput(weights.get("gate_up_proj"));
  const bias = weights.get("gate_up_proj_bias");
  const even = range(size, (at) => 2 * at);
  const odd = range(size, (at) => 2 * at + 1);
  return {
    "ffn_gate_exps.weight": pickRows(fused, even),
    "ffn_gate_exps.bias": pickColumns(bias, even),
    "ffn_up_exps.weight": pickRows(fused, odd),
    "ffn_up_exps.bias": pickColumns(bias, odd),
    "ffn_down_exps.weight": byOutput(weights.get("down_proj")),
    "ffn_down_exps.bias": weights.get("down_proj_bias"),
  };
}

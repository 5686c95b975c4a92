// Converts MiniMax-M2 and its point releases.

import { asF32 } from "../tensors/floats.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { amendedRope } from "./parts/amended.ts";
import { attention, HEAD_NORMS, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, headSize, requireSetting } from "./parts/decoder.ts";
import { MIXTRAL_NAMES, stackedExperts } from "./parts/experts.ts";
import { GATING } from "./parts/routing.ts";

/** What libllama's graph has built in. */
const FIXED = {
  ...{ scoring_func: "sigmoid", use_routing_bias: true, shared_intermediate_size: 0 },
  ...{ use_qk_norm: true, qk_norm_type: "per_layer", tie_word_embeddings: false },
};

export const minimaxM2: Architecture = {
  title: "MiniMax-M2",
  classes: ["MiniMaxM2ForCausalLM"],
  ggufName: "minimax-m2",
  defaults: { head_dim: 128, tie_word_embeddings: false, rope_parameters: { rope_theta: 5e6 } },
  dropsScale: /\.ffn_/,
  describe(config) {
    for (const [key, only] of Object.entries(FIXED)) requireSetting(config, key, only);
    const [count, size] = [config.size("num_local_experts"), config.size("intermediate_size")];
    const experts = (moe: Weights): Tensors => ({
      "ffn_gate_inp.weight": asF32(moe.get("gate.weight")),
      "exp_probs_b.bias": moe.get("e_score_correction_bias"),
      ...stackedExperts(moe.under("experts"), count, size, MIXTRAL_NAMES),
    });
    const rotated =
      config.section("rope_parameters").number("partial_rotary_factor") ??
      config.size("rotary_dim", headSize(config)) / headSize(config);
    return describeDecoder(amendedRope(config, { partial_rotary_factor: rotated }), {
      metadata: {
        expert_count: { u32: count },
        expert_used_count: { u32: config.size("num_experts_per_tok") },
        expert_feed_forward_length: { u32: size },
        expert_gating_func: { u32: GATING.sigmoid },
      },
      layer: (layer) => ({
        ...norms(layer, { ...LLAMA_NORMS, ...HEAD_NORMS }),
        ...attention(layer),
        ...experts(layer.under(layer.find("block_sparse_moe.gate.weight") ? "block_sparse_moe" : "mlp")),
      }),
    });
  },
};

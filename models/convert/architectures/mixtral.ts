// Converts Mixtral.

import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { asF32 } from "../tensors/floats.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { llamaAttention } from "./llama.ts";
import { describeDecoder, requireWholeRope, withinWindow } from "./parts/decoder.ts";
import { MIXTRAL_NAMES, stackedExperts } from "./parts/experts.ts";

export const mixtral: Architecture = {
  title: "Mixtral",
  classes: ["MixtralForCausalLM"],
  ggufName: "llama",
  defaults: {
    max_position_embeddings: 131_072,
    num_key_value_heads: 8,
    num_local_experts: 8,
    num_experts_per_tok: 2,
    rms_norm_eps: 1e-5,
    rope_parameters: { rope_theta: 1_000_000 },
  },
  describe(config) {
    requireWholeRope(config);
    const model = describeDecoder(config, {
      takesRopeFactors: true,
      metadata: expertCounts(config),
      layer: (layer) => ({ ...llamaAttention(layer, config), ...experts(layer, config) }),
    });
    return withinWindow(model, config);
  },
};

export function expertCounts(config: JsonFields): Metadata {
  return {
    expert_count: { u32: config.size("num_local_experts") },
    expert_used_count: { u32: config.size("num_experts_per_tok") },
  };
}

/** Mistral's checkpoints number an expert's matrices. Transformers 5 has Qwen's names, and can save those. */
function experts(layer: Weights, config: JsonFields): Tensors {
  const count = config.size("num_local_experts");
  const block = layer.under(layer.find("mlp.gate.weight") ? "mlp" : "block_sparse_moe");
  const names = block.find("experts.0.w1.weight") ? MIXTRAL_NAMES : undefined;
  return {
    "ffn_gate_inp.weight": asF32(block.get("gate.weight")),
    ...stackedExperts(block.under("experts"), count, config.size("intermediate_size"), names),
  };
}

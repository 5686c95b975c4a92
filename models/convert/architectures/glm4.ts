// Converts the dense GLM-4 models. Those of April 2025 (Glm4) added a norm after each block.

import type { JsonFields } from "../../files/json-fields.ts";
import type { Architecture, ModelMapping } from "./architecture.ts";
import { attention, fusedFeedForward, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, requireEvenHeads } from "./parts/decoder.ts";

export const glm: Architecture = {
  title: "GLM-4",
  classes: ["GlmForCausalLM"],
  ggufName: "chatglm",
  defaults: {
    num_key_value_heads: 2,
    head_dim: 128,
    max_position_embeddings: 131_072,
    rms_norm_eps: 1.5625e-7,
    rope_parameters: { partial_rotary_factor: 0.5 },
  },
  dropsScale: /\.ffn_/,
  describe(config) {
    requireEvenHeads(config);
    return describe(config, LLAMA_NORMS);
  },
};

export const glm4: Architecture = {
  ...glm,
  classes: ["Glm4ForCausalLM"],
  ggufName: "glm4",
  describe: (config) =>
    describe(config, {
      ...LLAMA_NORMS,
      post_attention_norm: "post_self_attn_layernorm",
      post_ffw_norm: "post_mlp_layernorm",
    }),
};

/** Here Transformers rotates neighbours, as the graphs do. */
function describe(config: JsonFields, normNames: Readonly<Record<string, string>>): ModelMapping {
  return describeDecoder(config, {
    layer: (layer) => ({ ...norms(layer, normNames), ...attention(layer), ...fusedFeedForward(layer.under("mlp")) }),
  });
}

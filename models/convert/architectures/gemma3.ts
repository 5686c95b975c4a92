// Converts Gemma 3.

import type { JsonFields } from "../../files/json-fields.ts";
import { asF32 } from "../tensors/floats.ts";
import type { Architecture } from "./architecture.ts";
import { attention, feedForward, GEMMA_NORMS, HEAD_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, headSize, layersOfKind, requireSetting, zeroCentred } from "./parts/decoder.ts";

export const gemma3: Architecture = {
  title: "Gemma 3",
  classes: ["Gemma3ForCausalLM", "Gemma3ForConditionalGeneration"],
  ggufName: "gemma3",
  // Google's multimodal configs leave out all of these.
  defaults: {
    vocab_size: 262_208,
    num_attention_heads: 8,
    num_key_value_heads: 4,
    head_dim: 256,
    query_pre_attn_scalar: 256,
    max_position_embeddings: 131_072,
    sliding_window: 4096,
    tie_word_embeddings: true,
    rope_parameters: { rope_theta: 1_000_000 },
  },
  dropsScale: /\.ffn_/,
  describe(config) {
    requireSetting(config, "hidden_activation", "gelu_pytorch_tanh");
    requireSetting(config, "use_bidirectional_attention", false);
    requireSetting(config, "attention_bias", false);
    const period = config.size("sliding_window_pattern", 6);
    // The query norm makes up any difference.
    const queryGain = Math.sqrt(assumedQueryScalar(config, 62) / config.size("query_pre_attn_scalar"));
    return describeDecoder(config, {
      metadata: {
        // Gemma's config already counts its rope scaling in.
        context_length: { u32: config.size("max_position_embeddings") },
        "attention.sliding_window": { u32: config.size("sliding_window") },
        "attention.sliding_window_pattern": layersOfKind(config, "sliding_attention", period),
        "rope.freq_base_swa": { f32: config.section("rope_parameters").number("sliding_theta") ?? 10_000 },
        final_logit_softcapping: { f32: config.number("final_logit_softcapping") ?? 0 },
      },
      norm: zeroCentred,
      layer: (layer) => ({
        ...norms(layer, { ...GEMMA_NORMS, ...HEAD_NORMS }, zeroCentred),
        "attn_q_norm.weight": asF32(layer.get("self_attn.q_norm.weight"), (value) => (value + 1) * queryGain),
        ...attention(layer),
        ...feedForward(layer.under("mlp")),
      }),
    });
  },
};

/** libllama has no key for `query_pre_attn_scalar`, and guesses it by whether a model has the 27B's depth. */
export function assumedQueryScalar(config: JsonFields, largestDepth: number): number {
  if (config.size("num_hidden_layers") !== largestDepth) return headSize(config);
  return Math.floor(config.size("hidden_size") / config.size("num_attention_heads"));
}

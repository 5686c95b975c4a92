// Converts Gemma 2.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Architecture } from "./architecture.ts";
import { assumedQueryScalar } from "./gemma3.ts";
import { attention, feedForward, GEMMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, layersOfKind, requireSetting, requireWholeRope, zeroCentred } from "./parts/decoder.ts";

export const gemma2: Architecture = {
  title: "Gemma 2",
  classes: ["Gemma2ForCausalLM"],
  ggufName: "gemma2",
  defaults: {
    num_key_value_heads: 4,
    head_dim: 256,
    query_pre_attn_scalar: 256,
    max_position_embeddings: 8192,
    sliding_window: 4096,
    attn_logit_softcapping: 50,
    final_logit_softcapping: 30,
    tie_word_embeddings: true,
  },
  dropsScale: /\.ffn_/,
  describe(config) {
    requireSetting(config, "hidden_activation", "gelu_pytorch_tanh");
    requireSetting(config, "use_bidirectional_attention", false);
    requireSetting(config, "attention_bias", false);
    requireSetting(config, "tie_word_embeddings", true);
    requireSetting(config.section("rope_parameters"), "rope_type", "default");
    requireWholeRope(config);
    const scoreGain = Math.sqrt(assumedQueryScalar(config, 46) / config.size("query_pre_attn_scalar"));
    return describeDecoder(config, {
      // Transformers reads only `hidden_activation`.
      activation: config.string("hidden_act"),
      metadata: {
        "attention.sliding_window": { u32: config.size("sliding_window") },
        "attention.sliding_window_pattern": layersOfKind(config, "sliding_attention", 2),
        // This multiplies both the queries and the keys, and so corrects the scores with no change to a weight.
        "rope.scaling.attn_factor": { f32: Math.sqrt(scoreGain) },
        attn_logit_softcapping: cap(config, "attn_logit_softcapping"),
        final_logit_softcapping: cap(config, "final_logit_softcapping"),
      },
      norm: zeroCentred,
      layer: (layer) => ({
        ...norms(layer, GEMMA_NORMS, zeroCentred),
        ...attention(layer),
        ...feedForward(layer.under("mlp")),
      }),
    });
  },
};

function cap(config: JsonFields, key: string): { f32: number } {
  const value = config.number(key);
  if (!value) throw new Unsupported(`its config turns ${key} off, and the engine's Gemma 2 always has it`);
  return { f32: value };
}

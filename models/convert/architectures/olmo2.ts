// Converts OLMo 2, and OLMo 3, which adds layers with a sliding window.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import type { Architecture, ModelMapping } from "./architecture.ts";
import { attention, feedForward, HEAD_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, layersOfKind, requireEvenHeads, requireSetting, requireWholeRope } from "./parts/decoder.ts";

const NORMS = {
  ...HEAD_NORMS,
  post_attention_norm: "post_attention_layernorm",
  post_ffw_norm: "post_feedforward_layernorm",
} as const;

export const olmo2: Architecture = {
  title: "OLMo 2",
  classes: ["Olmo2ForCausalLM"],
  ggufName: "olmo2",
  defaults: { max_position_embeddings: 2048, rms_norm_eps: 1e-5 },
  dropsScale: /\.ffn_/,
  describe: (config) => describe(config, {}),
};

export const olmo3: Architecture = {
  ...olmo2,
  title: "OLMo 3",
  classes: ["Olmo3ForCausalLM"],
  defaults: { ...olmo2.defaults, sliding_window: 4096, rope_parameters: { rope_theta: 500_000 } },
  describe(config) {
    const rope = config.section("rope_parameters");
    const base = rope.number("rope_theta");
    if ((rope.number("sliding_theta") ?? base) !== base || (rope.string("sliding_type") ?? "default") !== "default") {
      throw new Unsupported(
        "its sliding layers have a rope of their own, and the engine gives them the others', unscaled",
      );
    }
    return describe(config, {
      "attention.sliding_window": { u32: config.size("sliding_window") },
      "attention.sliding_window_pattern": layersOfKind(config, "sliding_attention", 4),
    });
  },
};

function describe(config: JsonFields, metadata: Metadata): ModelMapping {
  requireSetting(config, "attention_bias", false);
  requireEvenHeads(config);
  requireWholeRope(config);
  return describeDecoder(config, {
    metadata,
    repeatsHead: true,
    layer: (layer) => ({ ...norms(layer, NORMS), ...attention(layer), ...feedForward(layer.under("mlp")) }),
  });
}

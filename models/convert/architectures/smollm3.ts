// Converts SmolLM3: Llama with no rope in every fourth layer.

import { range } from "../tensors/tensor.ts";
import type { Architecture } from "./architecture.ts";
import { llamaAttention } from "./llama.ts";
import { feedForward } from "./parts/blocks.ts";
import { describeDecoder, requireSetting, requireWholeRope } from "./parts/decoder.ts";

export const smolLm3: Architecture = {
  title: "SmolLM3",
  classes: ["SmolLM3ForCausalLM"],
  ggufName: "smollm3",
  defaults: {
    num_key_value_heads: 4,
    max_position_embeddings: 32_768,
    tie_word_embeddings: true,
    rope_parameters: { rope_theta: 2_000_000 },
  },
  dropsScale: /\.ffn_/,
  describe(config) {
    const count = config.size("num_hidden_layers");
    // For all its name, the list has a 1 for each layer that has rope.
    const hasRope = range(count, (index) => Number((index + 1) % 4 !== 0));
    if (config.list("no_rope_layers")) requireSetting(config, "no_rope_layers", hasRope);
    else requireSetting(config, "no_rope_layer_interval", 4);
    requireSetting(config, "layer_types", new Array(count).fill("full_attention"));
    requireSetting(config, "attention_bias", false);
    requireSetting(config, "mlp_bias", false);
    requireWholeRope(config);
    return describeDecoder(config, {
      layer: (layer) => ({ ...llamaAttention(layer, config), ...feedForward(layer.under("mlp")) }),
    });
  },
};

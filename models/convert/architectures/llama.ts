// Converts Llama.

import type { Architecture } from "./architecture.ts";
import { attention, feedForward, LLAMA_NORMS, norms, pairedForRope } from "./parts/blocks.ts";
import { describeDecoder, headSize, keyHeadCount } from "./parts/decoder.ts";

export const llama: Architecture = {
  title: "Llama",
  classes: ["LlamaForCausalLM"],
  ggufName: "llama",
  defaults: { max_position_embeddings: 2048 },
  describe: (config) =>
    describeDecoder(config, {
      takesRopeFactors: true,
      layer(layer) {
        const projections = attention(layer);
        return {
          ...norms(layer, LLAMA_NORMS),
          ...projections,
          ...pairedForRope(projections, "attn_q", config.size("num_attention_heads"), headSize(config)),
          ...pairedForRope(projections, "attn_k", keyHeadCount(config), headSize(config)),
          ...feedForward(layer.under("mlp")),
        };
      },
    }),
};

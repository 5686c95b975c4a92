// Converts Qwen2's mixtures of experts, and Qwen1.5's.

import type { Architecture } from "./architecture.ts";
import { amended } from "./parts/amended.ts";
import { attention, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, requireEvenHeads, requireSetting, requireWholeRope } from "./parts/decoder.ts";
import { routedAndSharedExperts } from "./parts/experts.ts";

export const qwen2Moe: Architecture = {
  title: "Qwen2-MoE",
  classes: ["Qwen2MoeForCausalLM"],
  ggufName: "qwen2moe",
  defaults: { num_key_value_heads: 16, max_position_embeddings: 32_768 },
  dropsScale: /\.ffn_/,
  describe(config) {
    requireEvenHeads(config);
    requireWholeRope(config);
    // Unlike the later graphs, this one leaves the chosen experts' weights as they are. Its tensors are theirs.
    requireSetting(config, "norm_topk_prob", false);
    const mlp = routedAndSharedExperts(amended(config, { norm_topk_prob: null }));
    return describeDecoder(config, {
      metadata: mlp.metadata,
      repeatsHead: true,
      layer: (layer) => ({ ...norms(layer, LLAMA_NORMS), ...attention(layer), ...mlp.tensors(layer.under("mlp")) }),
    });
  },
};

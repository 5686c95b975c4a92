// Converts GLM-4.5, 4.6 and 4.7.

import type { Architecture } from "./architecture.ts";
import { attention, HEAD_NORMS, norms, POST_NORMS } from "./parts/blocks.ts";
import type { Decoder } from "./parts/decoder.ts";
import { describeWithHead, lastLayerHead } from "./parts/mtp.ts";
import { denseThenExperts } from "./parts/routing.ts";

export const glm4Moe: Architecture = {
  title: "GLM-4-MoE",
  classes: ["Glm4MoeForCausalLM"],
  ggufName: "glm4moe",
  defaults: {
    ...{ rms_norm_eps: 1e-5, first_k_dense_replace: 1, n_shared_experts: 1, norm_topk_prob: true },
    rope_parameters: { partial_rotary_factor: 0.5 },
  },
  dropsScale: /\.ffn_/,
  describe(config) {
    const mlp = denseThenExperts(config, "sigmoid");
    const layerNorms = { ...POST_NORMS, ...(config.flag("use_qk_norm") && HEAD_NORMS) };
    const decoder: Decoder = {
      metadata: mlp.metadata,
      layer: (layer, index) => ({
        ...norms(layer, layerNorms),
        ...attention(layer),
        ...mlp.tensors(layer.under("mlp"), index),
      }),
    };
    return describeWithHead(config, decoder, lastLayerHead(config));
  },
};

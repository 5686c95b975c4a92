// Converts the tower of Idefics3 and SmolVLM.

import { SIGLIP_NORMALIZATION } from "./parts/encoder.ts";
import { describeSiglip, SIGLIP_DEFAULTS } from "./parts/siglip.ts";
import type { Tower } from "./tower.ts";

export const idefics3Tower: Tower = {
  defaults: {
    vision_config: { ...SIGLIP_DEFAULTS, hidden_size: 1152, num_attention_heads: 16, patch_size: 32 },
    scale_factor: 2,
  },
  normalization: SIGLIP_NORMALIZATION,
  describe: (config) => ({
    ...describeSiglip(config.section("vision_config"), "idefics3", config.size("scale_factor"), (weights) => ({
      "mm.model.fc.weight": weights.get("connector.modality_projection.proj.weight"),
    })),
    processor: config.list("architectures")?.includes("SmolVLMForConditionalGeneration") ? "smolvlm" : "idefics3",
  }),
};

// Converts Gemma 3's tower.

import { zeroCentred } from "../architectures/parts/decoder.ts";
import { SIGLIP_NORMALIZATION } from "./parts/encoder.ts";
import { describeSiglip, patchesPerSide, SIGLIP_DEFAULTS } from "./parts/siglip.ts";
import type { Tower } from "./tower.ts";

export const gemma3Tower: Tower = {
  defaults: {
    vision_config: { ...SIGLIP_DEFAULTS, hidden_size: 768, num_attention_heads: 12, patch_size: 16 },
    mm_tokens_per_image: 256,
  },
  normalization: SIGLIP_NORMALIZATION,
  describe(config) {
    const vision = config.section("vision_config");
    const merge = patchesPerSide(vision) / Math.sqrt(config.size("mm_tokens_per_image"));
    if (!Number.isInteger(merge)) throw config.fault("mm_tokens_per_image", "a square that divides the patches");
    return describeSiglip(vision, "gemma3", merge, (weights) => ({
      "mm.soft_emb_norm.weight": zeroCentred(weights.get("multi_modal_projector.mm_soft_emb_norm.weight")),
      "mm.input_projection.weight": weights.get("multi_modal_projector.mm_input_projection_weight"),
    }));
  },
};

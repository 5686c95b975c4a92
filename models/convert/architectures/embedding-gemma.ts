// Converts EmbeddingGemma: Gemma 3's layers, attending both ways.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import { JsonFields } from "../../files/json-fields.ts";
import type { Architecture } from "./architecture.ts";
import { gemma3 } from "./gemma3.ts";
import { projectionOf } from "./parts/encoder.ts";

export const embeddingGemma: Architecture = {
  title: "EmbeddingGemma",
  classes: ["Gemma3TextModel"],
  ggufName: "gemma-embedding",
  defaults: gemma3.defaults,
  dropsScale: gemma3.dropsScale,
  usualPooling: "mean",
  describe(config, role) {
    if (!config.flag("use_bidirectional_attention")) {
      throw new Unsupported("it is a Gemma 3 with no head that does not set use_bidirectional_attention");
    }
    const causal = { ...config.json, use_bidirectional_attention: false, tie_word_embeddings: true };
    const asDecoder = new JsonFields(causal, config.origin);
    const model = gemma3.describe(asDecoder, role);
    for (const key of asDecoder.asked) config.asked.add(key);
    return {
      ...model,
      metadata: { ...model.metadata, "attention.causal": false },
      tensors: (weights) => ({ ...model.tensors(weights), ...projectionOf(role) }),
    };
  },
};

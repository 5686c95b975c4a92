// Converts Mistral.

import type { Architecture } from "./architecture.ts";
import { llama } from "./llama.ts";

export const mistral: Architecture = {
  title: "Mistral",
  classes: ["MistralForCausalLM", "Mistral3ForConditionalGeneration"],
  modelType: "mistral",
  ggufName: "llama",
  defaults: { max_position_embeddings: 131_072, num_key_value_heads: 8, sliding_window: 4096 },
  describe(config, role) {
    const model = llama.describe(config, role);
    const window = config.number("sliding_window");
    if (window === undefined || window >= config.size("max_position_embeddings")) return model;
    // The Llama graph has no sliding window. Up to the window's length, that makes no difference.
    return {
      ...model,
      metadata: { ...model.metadata, context_length: { u32: window } },
      notes: [`The context is limited to this model's sliding window of ${window} tokens.`],
    };
  },
};

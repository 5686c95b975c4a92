// Converts Mistral.

import type { Architecture } from "./architecture.ts";
import { llama } from "./llama.ts";
import { withinWindow } from "./parts/decoder.ts";

export const mistral: Architecture = {
  title: "Mistral",
  classes: ["MistralForCausalLM", "Mistral3ForConditionalGeneration"],
  modelType: "mistral",
  ggufName: "llama",
  defaults: { max_position_embeddings: 131_072, num_key_value_heads: 8, sliding_window: 4096 },
  describe: (config, role) => withinWindow(llama.describe(config, role), config),
};

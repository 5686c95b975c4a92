// Converts the text model of Idefics3 and SmolVLM, which is Llama.

import type { Architecture } from "./architecture.ts";
import { llama } from "./llama.ts";

export const idefics3: Architecture = {
  ...llama,
  title: "Idefics3/SmolVLM",
  classes: ["Idefics3ForConditionalGeneration", "SmolVLMForConditionalGeneration"],
  modelType: "llama",
  // SmolVLM2's config leaves this out.
  defaults: { ...llama.defaults, num_attention_heads: 32 },
};

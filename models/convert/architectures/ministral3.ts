// Converts Ministral 3.

import type { Architecture } from "./architecture.ts";
import { llama } from "./llama.ts";

/** Llama, with queries that grow with their position. Devstral Small 2 is one too. */
export const ministral3: Architecture = {
  title: "Ministral 3",
  classes: ["Ministral3ForCausalLM", "Mistral3ForConditionalGeneration"],
  modelType: "ministral3",
  ggufName: "mistral3",
  defaults: { head_dim: 128, num_key_value_heads: 8, rms_norm_eps: 1e-5 },
  describe(config, role) {
    const model = llama.describe(config, role);
    const growth = config.section("rope_parameters").number("llama_4_scaling_beta") ?? 0;
    return { ...model, metadata: { ...model.metadata, "attention.temperature_scale": { f32: growth } } };
  },
};

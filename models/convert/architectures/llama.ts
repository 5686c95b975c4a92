// Converts Llama.

import type { JsonFields } from "../../files/json-fields.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { attention, feedForward, LLAMA_NORMS, norms, pairedAttention } from "./parts/blocks.ts";
import { describeDecoder } from "./parts/decoder.ts";

export const llama: Architecture = {
  title: "Llama",
  classes: ["LlamaForCausalLM"],
  ggufName: "llama",
  defaults: { max_position_embeddings: 2048 },
  describe: (config) =>
    describeDecoder(config, {
      takesRopeFactors: true,
      layer: (layer) => ({ ...llamaAttention(layer, config), ...feedForward(layer.under("mlp")) }),
    }),
};

/** All of a layer but its feed-forward block. */
export function llamaAttention(layer: Weights, config: JsonFields): Tensors {
  return { ...norms(layer, LLAMA_NORMS), ...pairedAttention(attention(layer), config) };
}

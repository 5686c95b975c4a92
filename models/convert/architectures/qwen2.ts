// Converts Qwen2.

import type { Architecture } from "./architecture.ts";
import { attention, feedForward, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder } from "./parts/decoder.ts";

export const qwen2: Architecture = {
  title: "Qwen2",
  classes: ["Qwen2ForCausalLM"],
  ggufName: "qwen2",
  defaults: {},
  dropsScale: /\.ffn_/,
  describe: (config) =>
    describeDecoder(config, {
      layer: (layer) => ({ ...norms(layer, LLAMA_NORMS), ...attention(layer), ...feedForward(layer.under("mlp")) }),
    }),
};

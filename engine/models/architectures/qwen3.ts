import type { Settings } from "../settings.ts";
import type { Architecture, Model } from "./architecture.ts";
import { attention, HEAD_NORMS, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, requireSetting } from "./parts/decoder.ts";
import { denseMlp, type Mlp } from "./parts/experts.ts";

export const qwen3: Architecture = {
  title: "Qwen3",
  classes: ["Qwen3ForCausalLM"],
  ggufName: "qwen3",
  defaults: { head_dim: 128 },
  describe: (config) => describeQwen3(config, denseMlp),
};

export function describeQwen3(config: Settings, mlp: Mlp): Model {
  requireSetting(config, "attention_bias", false);
  return describeDecoder(config, {
    metadata: mlp.metadata,
    layer: (layer) => ({
      ...norms(layer, { ...LLAMA_NORMS, ...HEAD_NORMS }),
      ...attention(layer),
      ...mlp.tensors(layer.under("mlp")),
    }),
  });
}

// Converts Qwen3, as a generator, an embedder or a reranker.

import type { JsonFields } from "../../files/json-fields.ts";
import { asF32, valuesOf, vector } from "../tensors/floats.ts";
import { withScratch } from "../tensors/scratch.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Role, Tensors } from "./architecture.ts";
import { attention, HEAD_NORMS, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { type Decoder, describeDecoder, requireSetting } from "./parts/decoder.ts";
import { denseMlp, type Mlp } from "./parts/experts.ts";

export const qwen3: Architecture = {
  title: "Qwen3",
  classes: ["Qwen3ForCausalLM", "Qwen3Model", "Qwen3ForSequenceClassification"],
  ggufName: "qwen3",
  defaults: { head_dim: 128 },
  usualPooling: "last",
  describe: (config, role) =>
    describeQwen3(config, denseMlp, role.kind === "generate" ? undefined : (weights) => scoreHead(weights, role)),
};

/** One row, whose product with the last token's state is the score. An embedder has none. */
function scoreHead(weights: Weights, role: Role): Tensors {
  if (role.kind !== "score") return {};
  // A checkpoint that was made into a classifier may still name the tokens that its row came from.
  if (!role.answers || weights.find("score.weight")) return { "cls.output.weight": asF32(weights.get("score.weight")) };
  const head = weights.find("lm_head.weight") ?? weights.get("embed_tokens.weight");
  const [no = [], yes = []] = role.answers.map((token) => withScratch(() => Array.from(valuesOf(head, [token]))));
  return { "cls.output.weight": vector(yes.map((value, at) => value - (no[at] ?? 0))) };
}

export function describeQwen3(config: JsonFields, mlp: Mlp, head?: Decoder["head"]): ModelMapping {
  requireSetting(config, "is_causal", true);
  requireSetting(config, "attention_bias", false);
  return describeDecoder(config, {
    head,
    metadata: mlp.metadata,
    layer: (layer) => ({
      ...norms(layer, { ...LLAMA_NORMS, ...HEAD_NORMS }),
      ...attention(layer),
      ...mlp.tensors(layer.under("mlp")),
    }),
  });
}

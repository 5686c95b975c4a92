// Converts Llama.

import { pickColumns, pickRows } from "../tensors/rearrange.ts";
import { range } from "../tensors/tensor.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { attention, feedForward, LLAMA_NORMS, norms } from "./parts/blocks.ts";
import { describeDecoder, headSize, keyHeadCount } from "./parts/decoder.ts";

export const llama: Architecture = {
  title: "Llama",
  classes: ["LlamaForCausalLM"],
  ggufName: "llama",
  defaults: { max_position_embeddings: 2048 },
  describe: (config) =>
    describeDecoder(config, {
      takesRopeFactors: true,
      layer(layer) {
        const projections = attention(layer);
        return {
          ...norms(layer, LLAMA_NORMS),
          ...projections,
          ...pairedForRope(projections, "attn_q", config.size("num_attention_heads"), headSize(config)),
          ...pairedForRope(projections, "attn_k", keyHeadCount(config), headSize(config)),
          ...feedForward(layer.under("mlp")),
        };
      },
    }),
};

/** Transformers rotates element i of a head with element i + size/2. This graph rotates neighbours. */
function pairedForRope(tensors: Tensors, name: string, heads: number, size: number): Tensors {
  const order = range(heads * size, (at) => at - (at % size) + ((at % size) >> 1) + ((at % 2) * size) / 2);
  const [weight, bias] = [tensors[`${name}.weight`], tensors[`${name}.bias`]];
  return { [`${name}.weight`]: weight && pickRows(weight, order), [`${name}.bias`]: bias && pickColumns(bias, order) };
}

// Converts GPT-2.

import { SetupError } from "../../../common/setup-error.ts";
import { asF32 } from "../tensors/floats.ts";
import { transpose } from "../tensors/rearrange.ts";
import { range, type Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { linear } from "./parts/blocks.ts";
import { isCopy, requireSetting } from "./parts/decoder.ts";

export const gpt2: Architecture = {
  title: "GPT-2",
  classes: ["GPT2LMHeadModel"],
  ggufName: "gpt2",
  defaults: { vocab_size: 50_257, n_positions: 1024, n_embd: 768, n_layer: 12, n_head: 12 },
  describe(config) {
    // Both names stand for the same formula.
    if (config.string("activation_function") !== "gelu_pytorch_tanh") {
      requireSetting(config, "activation_function", "gelu_new");
    }
    requireSetting(config, "scale_attn_weights", true);
    requireSetting(config, "scale_attn_by_inverse_layer_idx", false);
    requireSetting(config, "add_cross_attention", false);
    const [layerCount, width] = [config.size("n_layer"), config.size("n_embd")];
    const table = (weights: Weights, name: string, key: string): Tensor => {
      const tensor = weights.get(name);
      const due = [config.size(key), width];
      if (`${tensor.shape}` === `${due}`) return tensor;
      throw new SetupError(`${key} and n_embd in ${config.origin} are [${due}], but ${name} is [${tensor.shape}].`);
    };
    return {
      layerCount,
      metadata: {
        block_count: { u32: layerCount },
        context_length: { u32: config.size("n_positions") },
        embedding_length: { u32: width },
        feed_forward_length: { u32: config.size("n_inner", 4 * width) },
        "attention.head_count": { u32: config.size("n_head") },
        "attention.layer_norm_epsilon": { f32: config.number("layer_norm_epsilon") ?? 1e-5 },
      },
      tensors(all) {
        // OpenAI's own checkpoints have no prefix.
        const weights = all.find("wte.weight") ? all : all.under("transformer");
        const embedding = table(weights, "wte.weight", "vocab_size");
        const head = all.find("lm_head.weight");
        return {
          "token_embd.weight": embedding,
          "position_embd.weight": asF32(table(weights, "wpe.weight", "n_positions")),
          ...Object.assign({}, ...range(layerCount).map((index) => layer(`blk.${index}`, weights.under(`h.${index}`)))),
          ...linear("output_norm", weights.under("ln_f")),
          "output.weight": head && !isCopy(head, embedding) ? head : undefined,
        };
      },
    };
  },
};

/** Transformers' Conv1D is a linear layer whose matrix is stored transposed. */
function layer(block: string, weights: Weights): Tensors {
  const turned = (to: string, from: string): Tensors => ({
    [`${block}.${to}.weight`]: transpose(weights.get(`${from}.weight`)),
    [`${block}.${to}.bias`]: weights.get(`${from}.bias`),
  });
  return {
    ...linear(`${block}.attn_norm`, weights.under("ln_1")),
    ...turned("attn_qkv", "attn.c_attn"),
    ...turned("attn_output", "attn.c_proj"),
    ...linear(`${block}.ffn_norm`, weights.under("ln_2")),
    ...turned("ffn_up", "mlp.c_fc"),
    ...turned("ffn_down", "mlp.c_proj"),
  };
}

// Converts Nomic's text embedders. Their own configs name sizes as GPT-2 does, and Transformers' as BERT does.

import { asF32 } from "../tensors/floats.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { linear } from "./parts/blocks.ts";
import { checkEmbedding, requireSetting } from "./parts/decoder.ts";
import { encoderMetadata, layerNorm, skip } from "./parts/encoder.ts";

const BUILT_IN = {
  activation_function: "swiglu",
  hidden_act: "silu",
  causal: false,
  prenorm: false,
  parallel_block: false,
  use_rms_norm: false,
  mlp_fc1_bias: false,
  mlp_fc2_bias: false,
  moe_every_n_layers: 0,
  rotary_emb_fraction: 1,
  rotary_emb_interleaved: false,
  rotary_emb_scale_base: null,
};

export const nomicBert: Architecture = {
  title: "Nomic BERT",
  classes: ["NomicBertModel"],
  ggufName: "nomic-bert",
  defaults: {},
  usualPooling: "mean",
  describe(config) {
    for (const [key, value] of Object.entries(BUILT_IN)) requireSetting(config, key, value);
    const rope = config.section("rope_parameters");
    // Dynamic scaling starts only past the trained length, which is where the context ends.
    if (rope.string("rope_type") !== "dynamic") requireSetting(rope, "rope_type", "default");
    const size = (key: string, own: string): number => config.size(key, config.number(own));
    const layers = size("num_hidden_layers", "n_layer");
    return {
      layerCount: layers,
      metadata: {
        ...encoderMetadata({
          layers,
          context: config.size("max_trained_positions", config.number("max_position_embeddings") ?? 2048),
          width: size("hidden_size", "n_embd"),
          inner: size("intermediate_size", "n_inner"),
          heads: size("num_attention_heads", "n_head"),
          epsilon: config.number("layer_norm_eps") ?? config.number("layer_norm_epsilon") ?? 1e-12,
        }),
        "rope.freq_base": { f32: rope.number("rope_theta") ?? config.number("rotary_emb_base") ?? 1000 },
      },
      tensors(weights) {
        const words = weights.get("embeddings.word_embeddings.weight");
        checkEmbedding(words, config, config.get("hidden_size") ? "hidden_size" : "n_embd");
        skip(weights, ["pooler.dense"]);
        const segments = asF32(weights.get("embeddings.token_type_embeddings.weight"));
        return Object.assign(
          { "token_embd.weight": words, "token_types.weight": segments },
          layerNorm("token_embd_norm", weights.under("emb_ln")),
          ...range(layers).map((index) => layer(`blk.${index}`, weights.under(`encoder.layers.${index}`))),
        );
      },
    };
  },
};

function layer(name: string, weights: Weights): Tensors {
  return {
    ...linear(`${name}.attn_qkv`, weights.under("attn.Wqkv")),
    ...linear(`${name}.attn_output`, weights.under("attn.out_proj")),
    ...layerNorm(`${name}.attn_output_norm`, weights.under("norm1")),
    [`${name}.ffn_up.weight`]: weights.get("mlp.fc11.weight"),
    [`${name}.ffn_gate.weight`]: weights.get("mlp.fc12.weight"),
    [`${name}.ffn_down.weight`]: weights.get("mlp.fc2.weight"),
    ...layerNorm(`${name}.layer_output_norm`, weights.under("norm2")),
  };
}

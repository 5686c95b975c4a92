// Converts ModernBERT.

import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Role, Tensors } from "./architecture.ts";
import { linear, norms } from "./parts/blocks.ts";
import { checkEmbedding, layersOfKind, requireSetting } from "./parts/decoder.ts";
import { classesOf, encoderMetadata, projectionOf, skip } from "./parts/encoder.ts";

export const modernBert: Architecture = {
  title: "ModernBERT",
  classes: classesOf("ModernBert"),
  ggufName: "modern-bert",
  defaults: { max_position_embeddings: 8192, local_attention: 128, global_attn_every_n_layers: 3 },
  usualPooling: "cls",
  describe(config, role) {
    for (const key of ["attention_bias", "mlp_bias", "norm_bias"]) requireSetting(config, key, false);
    if (role.kind === "score") requireSetting(config, "classifier_bias", false);
    const isSilu = config.string("hidden_activation") === "silu";
    if (!isSilu) requireSetting(config, "hidden_activation", "gelu");
    const rope = config.section("rope_parameters");
    for (const key of ["rope_type", "sliding_type"]) requireSetting(rope, key, "default");
    const [layers, period] = [config.size("num_hidden_layers"), config.size("global_attn_every_n_layers")];
    const globalBase = rope.number("rope_theta") ?? config.number("global_rope_theta") ?? 160_000;
    const localBase = rope.number("sliding_theta") ?? config.number("local_rope_theta") ?? 10_000;
    return {
      layerCount: layers,
      metadata: {
        ...encoderMetadata({
          layers,
          context: config.size("max_position_embeddings"),
          width: config.size("hidden_size"),
          inner: config.size("intermediate_size"),
          heads: config.size("num_attention_heads"),
          epsilon: config.number("norm_eps") ?? 1e-5,
        }),
        hidden_activation: isSilu ? "silu" : undefined,
        "attention.sliding_window": { u32: config.size("local_attention") },
        // Each period starts with its full layer, where a decoder's ends with it.
        "attention.sliding_window_pattern": config.list("layer_types")
          ? layersOfKind(config, "sliding_attention", period)
          : Int32Array.from(range(layers), (index) => Number(index % period !== 0)),
        "rope.freq_base": { f32: globalBase },
        "rope.freq_base_swa": { f32: localBase },
      },
      tensors(weights) {
        const words = weights.get("embeddings.tok_embeddings.weight");
        checkEmbedding(words, config);
        return Object.assign(
          { "token_embd.weight": words },
          norms(weights, { token_embd_norm: "embeddings.norm", output_norm: "final_norm" }),
          ...range(layers).map((index) => layer(`blk.${index}`, weights.under(`layers.${index}`), index)),
          head(weights, role),
        );
      },
    };
  },
};

function layer(name: string, weights: Weights, index: number): Tensors {
  return {
    [`${name}.attn_norm.weight`]: index === 0 ? undefined : weights.get("attn_norm.weight"),
    ...linear(`${name}.attn_qkv`, weights.under("attn.Wqkv")),
    ...linear(`${name}.attn_output`, weights.under("attn.Wo")),
    [`${name}.ffn_norm.weight`]: weights.get("mlp_norm.weight"),
    ...linear(`${name}.ffn_up`, weights.under("mlp.Wi")),
    ...linear(`${name}.ffn_down`, weights.under("mlp.Wo")),
  };
}

function head(weights: Weights, role: Role): Tensors {
  skip(weights, ["head.dense", "head.norm", "decoder"]);
  if (role.kind !== "score") return projectionOf(role);
  return {
    ...linear("cls", weights.under("head.dense")),
    "cls.norm.weight": weights.get("head.norm.weight"),
    ...linear("cls.output", weights.under("classifier")),
  };
}

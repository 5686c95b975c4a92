// Converts BERT embedders and rerankers.

import { asF32 } from "../tensors/floats.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { linear } from "./parts/blocks.ts";
import { checkEmbedding, requireSetting } from "./parts/decoder.ts";

export const bert: Architecture = {
  title: "BERT",
  classes: ["BertModel", "BertForMaskedLM", "BertForPreTraining", "BertForSequenceClassification"],
  ggufName: "bert",
  defaults: {},
  usualPooling: "cls",
  describe(config, role) {
    requireSetting(config, "hidden_act", "gelu");
    requireSetting(config, "position_embedding_type", "absolute");
    requireSetting(config, "is_decoder", false);
    const layerCount = config.size("num_hidden_layers");
    return {
      layerCount,
      metadata: {
        block_count: { u32: layerCount },
        context_length: { u32: config.size("max_position_embeddings", 512) },
        embedding_length: { u32: config.size("hidden_size") },
        feed_forward_length: { u32: config.size("intermediate_size") },
        "attention.head_count": { u32: config.size("num_attention_heads") },
        "attention.layer_norm_epsilon": { f32: config.number("layer_norm_eps") ?? 1e-12 },
        "attention.causal": false,
      },
      tensors(weights) {
        const embeddings = weights.under("embeddings");
        const words = embeddings.get("word_embeddings.weight");
        checkEmbedding(words, config);
        return Object.assign(
          {
            "token_embd.weight": words,
            "token_types.weight": asF32(embeddings.get("token_type_embeddings.weight")),
            "position_embd.weight": asF32(embeddings.get("position_embeddings.weight")),
          },
          layerNorm("token_embd_norm", embeddings),
          ...range(layerCount).map((index) => layer(`blk.${index}`, weights.under(`encoder.layer.${index}`))),
          role.kind === "score" ? classifier(weights) : skipPooler(weights),
        );
      },
    };
  },
};

/** The first checkpoints call a norm's two vectors gamma and beta. */
function layerNorm(name: string, parent: Weights): Tensors {
  const norm = parent.under("LayerNorm");
  return {
    [`${name}.weight`]: norm.find("gamma") ?? norm.get("weight"),
    [`${name}.bias`]: norm.find("beta") ?? norm.get("bias"),
  };
}

function layer(name: string, weights: Weights): Tensors {
  return {
    ...linear(`${name}.attn_q`, weights.under("attention.self.query")),
    ...linear(`${name}.attn_k`, weights.under("attention.self.key")),
    ...linear(`${name}.attn_v`, weights.under("attention.self.value")),
    ...linear(`${name}.attn_output`, weights.under("attention.output.dense")),
    ...layerNorm(`${name}.attn_output_norm`, weights.under("attention.output")),
    ...linear(`${name}.ffn_up`, weights.under("intermediate.dense")),
    ...linear(`${name}.ffn_down`, weights.under("output.dense")),
    ...layerNorm(`${name}.layer_output_norm`, weights.under("output")),
  };
}

/** libllama's `cls` is a dense layer with a tanh, which is just what BERT's pooler is. */
function classifier(weights: Weights): Tensors {
  return { ...linear("cls", weights.under("pooler.dense")), ...linear("cls.output", weights.under("classifier")) };
}

/** Embedders are saved with a pooler that they never use. */
function skipPooler(weights: Weights): Tensors {
  for (const part of ["weight", "bias"]) weights.find(`pooler.dense.${part}`);
  return {};
}

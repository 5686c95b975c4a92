// Converts BERT, and RoBERTa, XLM-R and DistilBERT, which have the same graph.

import type { JsonFields } from "../../files/json-fields.ts";
import { asF32 } from "../tensors/floats.ts";
import { pickRows } from "../tensors/rearrange.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Role, Tensors } from "./architecture.ts";
import { linear } from "./parts/blocks.ts";
import { checkEmbedding, requireSetting } from "./parts/decoder.ts";
import { classesOf, encoderMetadata, layerNorm, projectionOf, skip } from "./parts/encoder.ts";

/** What sets one of these models apart. */
interface Variant {
  /** The name under which a model with a head keeps its encoder. */
  readonly wrapper: string;
  /** How many rows of the position table come before the first token's. */
  readonly firstPosition: number;
  readonly hasSegments: boolean;
  /** A text classifier's two layers. */
  readonly classifier: readonly [hidden: string, output: string];
  /** The layers that predict masked words. */
  readonly unused: readonly string[];
  layer(name: string, encoder: Weights, index: number): Tensors;
}

const BERT: Variant = {
  wrapper: "bert",
  firstPosition: 0,
  hasSegments: true,
  classifier: ["pooler.dense", "classifier"],
  unused: [],
  layer(name, encoder, index) {
    const weights = encoder.under(`encoder.layer.${index}`);
    return {
      ...linear(`${name}.attn_q`, weights.under("attention.self.query")),
      ...linear(`${name}.attn_k`, weights.under("attention.self.key")),
      ...linear(`${name}.attn_v`, weights.under("attention.self.value")),
      ...linear(`${name}.attn_output`, weights.under("attention.output.dense")),
      ...layerNorm(`${name}.attn_output_norm`, weights.under("attention.output.LayerNorm")),
      ...linear(`${name}.ffn_up`, weights.under("intermediate.dense")),
      ...linear(`${name}.ffn_down`, weights.under("output.dense")),
      ...layerNorm(`${name}.layer_output_norm`, weights.under("output.LayerNorm")),
    };
  },
};

const DISTILBERT: Variant = {
  wrapper: "distilbert",
  firstPosition: 0,
  hasSegments: false,
  classifier: ["pre_classifier", "classifier"],
  unused: ["vocab_transform", "vocab_layer_norm", "vocab_projector"],
  layer(name, encoder, index) {
    const weights = encoder.under(`transformer.layer.${index}`);
    return {
      ...linear(`${name}.attn_q`, weights.under("attention.q_lin")),
      ...linear(`${name}.attn_k`, weights.under("attention.k_lin")),
      ...linear(`${name}.attn_v`, weights.under("attention.v_lin")),
      ...linear(`${name}.attn_output`, weights.under("attention.out_lin")),
      ...layerNorm(`${name}.attn_output_norm`, weights.under("sa_layer_norm")),
      ...linear(`${name}.ffn_up`, weights.under("ffn.lin1")),
      ...linear(`${name}.ffn_down`, weights.under("ffn.lin2")),
      ...layerNorm(`${name}.layer_output_norm`, weights.under("output_layer_norm")),
    };
  },
};

const COMMON = { ggufName: "bert", defaults: {}, usualPooling: "cls" } as const;

export const bert: Architecture = {
  ...COMMON,
  title: "BERT",
  classes: [...classesOf("Bert"), "BertForPreTraining"],
  describe: (config, role) => describeBert(config, role, BERT),
};

export const roberta: Architecture = {
  ...COMMON,
  title: "RoBERTa and XLM-R",
  classes: ["Roberta", "XLMRoberta", "Camembert"].flatMap(classesOf),
  describe: (config, role) =>
    describeBert(config, role, {
      ...BERT,
      wrapper: "roberta",
      firstPosition: (config.number("pad_token_id") ?? 1) + 1,
      classifier: ["classifier.dense", "classifier.out_proj"],
      unused: ["lm_head", "lm_head.dense", "lm_head.layer_norm", "lm_head.decoder"],
    }),
};

export const distilbert: Architecture = {
  ...COMMON,
  title: "DistilBERT",
  classes: classesOf("DistilBert"),
  describe(config, role) {
    requireSetting(config, "activation", "gelu");
    const names = { width: "dim", inner: "hidden_dim", layers: "n_layers", heads: "n_heads" };
    return describeBert(config, role, DISTILBERT, names);
  },
};

const NAMES = {
  width: "hidden_size",
  inner: "intermediate_size",
  layers: "num_hidden_layers",
  heads: "num_attention_heads",
};

function describeBert(config: JsonFields, role: Role, variant: Variant, names = NAMES): ModelMapping {
  requireSetting(config, "hidden_act", "gelu");
  requireSetting(config, "position_embedding_type", "absolute");
  requireSetting(config, "is_decoder", false);
  const { firstPosition, classifier } = variant;
  const [layers, width] = [config.size(names.layers), config.size(names.width)];
  const context = config.size("max_position_embeddings", 512) - firstPosition;
  const [inner, heads] = [config.size(names.inner), config.size(names.heads)];
  const epsilon = config.number("layer_norm_eps") ?? 1e-12;
  return {
    layerCount: layers,
    metadata: encoderMetadata({ layers, context, width, inner, heads, epsilon }),
    tensors(weights) {
      const wrapped = weights.under(variant.wrapper);
      const encoder = wrapped.find("embeddings.word_embeddings.weight") ? wrapped : weights;
      const embeddings = encoder.under("embeddings");
      const words = embeddings.get("word_embeddings.weight");
      checkEmbedding(words, config, names.width);
      const positions = asF32(embeddings.get("position_embeddings.weight"));
      const used = range(context, (at) => firstPosition + at);
      // Most are saved with a pooler, which only BERT's classifier uses.
      skip(encoder, ["pooler.dense"]);
      skip(weights, variant.unused);
      const head = (): Tensors => {
        if (role.kind !== "score") return projectionOf(role);
        if (role.perToken) return linear("cls.output", weights.under("classifier"));
        return {
          ...linear("cls", weights.under(classifier[0])),
          ...linear("cls.output", weights.under(classifier[1])),
        };
      };
      return Object.assign(
        {
          "token_embd.weight": words,
          "token_types.weight": variant.hasSegments ? asF32(embeddings.get("token_type_embeddings.weight")) : undefined,
          "position_embd.weight": firstPosition > 0 ? pickRows(positions, used) : positions,
        },
        layerNorm("token_embd_norm", embeddings.under("LayerNorm")),
        ...range(layers).map((index) => variant.layer(`blk.${index}`, encoder, index)),
        head(),
      );
    },
  };
}

// Maps a multi-token prediction head, which libllama takes as one more layer after the model's own.

import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import { asBf16 } from "../../tensors/floats.ts";
import type { Weights } from "../../weights/weights.ts";
import type { ModelMapping, Tensors } from "../architecture.ts";
import { norms } from "./blocks.ts";
import { type Decoder, describeDecoder } from "./decoder.ts";

/** Where a checkpoint keeps a head's parts. */
export interface HeadNames {
  readonly layer: string;
  /** Joins a token's embedding and the hidden row before it. */
  readonly join: string;
  readonly norms: Readonly<Record<`nextn.${"enorm" | "hnorm" | "shared_head_norm"}`, string>>;
}

export const QWEN_HEAD: HeadNames = {
  layer: "mtp.layers.0",
  join: "mtp.fc",
  norms: {
    "nextn.enorm": "mtp.pre_fc_norm_embedding",
    "nextn.hnorm": "mtp.pre_fc_norm_hidden",
    "nextn.shared_head_norm": "mtp.norm",
  },
};

/** DeepSeek and GLM store it as a last layer. Its copies of the embeddings and the output are left, as in vLLM. */
export function lastLayerHead(config: JsonFields): HeadNames {
  const layer = `layers.${config.size("num_hidden_layers")}`;
  return {
    layer,
    join: `${layer}.eh_proj`,
    norms: {
      "nextn.enorm": `${layer}.enorm`,
      "nextn.hnorm": `${layer}.hnorm`,
      "nextn.shared_head_norm": `${layer}.shared_head.norm`,
    },
  };
}

/** A model that can also be converted with its head, if its checkpoint has a tensor of the module `sign`. */
export interface HeadedMapping extends ModelMapping {
  readonly withHead: ModelMapping & { readonly sign: string };
}

export function headedMapping(model: ModelMapping): HeadedMapping["withHead"] | undefined {
  return (model as Partial<HeadedMapping>).withHead;
}

/** `decoder.layer` also maps the head's layer. `metadata` replaces the keys that have an item for each layer. */
export function describeWithHead(
  config: JsonFields,
  decoder: Decoder,
  names: HeadNames,
  metadata: Metadata = {},
): HeadedMapping {
  const model = describeDecoder(config, decoder);
  const index = model.layerCount;
  const head = (weights: Weights): Tensors => {
    const tensors = Object.entries({
      ...decoder.layer(weights.under(names.layer), index),
      ...norms(weights, names.norms, decoder.norm),
      "nextn.eh_proj.weight": weights.get(`${names.join}.weight`),
    });
    // libllama cannot skip a head that has NVFP4's outer scales, and the file must also load without its head.
    const unscaled = tensors.map(([name, each]) => [`blk.${index}.${name}`, each?.scales ? asBf16(each) : each]);
    return Object.fromEntries(unscaled);
  };
  return {
    ...model,
    withHead: {
      ...model,
      sign: names.join,
      metadata: { ...model.metadata, block_count: { u32: index + 1 }, nextn_predict_layers: { u32: 1 }, ...metadata },
      tensors: (weights) => ({ ...model.tensors(weights), ...head(weights) }),
    },
  };
}

// What the encoders that descend from BERT share.

import type { Metadata } from "../../../gguf/write.ts";
import type { Weights } from "../../weights/weights.ts";
import type { Role, Tensors } from "../architecture.ts";

export type EncoderSizes = Readonly<Record<"layers" | "context" | "width" | "inner" | "heads" | "epsilon", number>>;

export function classesOf(model: string): string[] {
  return ["Model", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification"].map((head) => model + head);
}

export function encoderMetadata({ layers, context, width, inner, heads, epsilon }: EncoderSizes): Metadata {
  return {
    block_count: { u32: layers },
    context_length: { u32: context },
    embedding_length: { u32: width },
    feed_forward_length: { u32: inner },
    "attention.head_count": { u32: heads },
    "attention.layer_norm_epsilon": { f32: epsilon },
    "attention.causal": false,
  };
}

/** The first checkpoints call a norm's two vectors gamma and beta. */
export function layerNorm(name: string, norm: Weights): Tensors {
  return {
    [`${name}.weight`]: norm.find("gamma") ?? norm.get("weight"),
    [`${name}.bias`]: norm.find("beta") ?? norm.get("bias"),
  };
}

export function projectionOf(role: Role): Tensors {
  return role.kind === "embed" && role.projection ? role.projection() : {};
}

/** Marks as read some layers that a checkpoint may hold, and that the served model does not use. */
export function skip(weights: Weights, layers: readonly string[]): void {
  for (const layer of layers) for (const part of ["weight", "bias"]) weights.find(`${layer}.${part}`);
}

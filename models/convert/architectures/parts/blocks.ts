// Maps the tensors of the usual norms, attention and feed-forward blocks.

import type { JsonFields } from "../../../files/json-fields.ts";
import { pickColumns, pickRows } from "../../tensors/rearrange.ts";
import { range, type Tensor } from "../../tensors/tensor.ts";
import type { Weights } from "../../weights/weights.ts";
import type { Tensors } from "../architecture.ts";
import { headSize, keyHeadCount, type Norm } from "./decoder.ts";

/** A linear layer's weight, and its bias if it has one. */
export function linear(name: string, weights: Weights): Tensors {
  return { [`${name}.weight`]: weights.get("weight"), [`${name}.bias`]: weights.find("bias") };
}

/** Norms, each given as its GGUF name and its name in the checkpoint. */
export function norms(
  layer: Weights,
  names: Readonly<Record<string, string>>,
  norm: Norm = (weight) => weight,
): Tensors {
  const entries = Object.entries(names).map(([to, from]) => [`${to}.weight`, norm(layer.get(`${from}.weight`))]);
  return Object.fromEntries(entries);
}

export const LLAMA_NORMS = { attn_norm: "input_layernorm", ffn_norm: "post_attention_layernorm" } as const;
/** The same two norms, as libllama's newer graphs name them. */
export const POST_NORMS = { attn_norm: "input_layernorm", post_attention_norm: "post_attention_layernorm" } as const;
export const GEMMA_NORMS = {
  ...POST_NORMS,
  ffn_norm: "pre_feedforward_layernorm",
  post_ffw_norm: "post_feedforward_layernorm",
} as const;
export const HEAD_NORMS = { attn_q_norm: "self_attn.q_norm", attn_k_norm: "self_attn.k_norm" } as const;

export function attention(layer: Weights): Tensors {
  return {
    ...linear("attn_q", layer.under("self_attn.q_proj")),
    ...linear("attn_k", layer.under("self_attn.k_proj")),
    ...linear("attn_v", layer.under("self_attn.v_proj")),
    ...linear("attn_output", layer.under("self_attn.o_proj")),
  };
}

export function feedForward(mlp: Weights, suffix: string = ""): Tensors {
  return {
    ...linear(`ffn_gate${suffix}`, mlp.under("gate_proj")),
    ...linear(`ffn_up${suffix}`, mlp.under("up_proj")),
    ...linear(`ffn_down${suffix}`, mlp.under("down_proj")),
  };
}

/** For a graph that takes the gate's rows and the up rows as one matrix, as the checkpoint has them. */
export function fusedFeedForward(mlp: Weights): Tensors {
  return { "ffn_up.weight": mlp.get("gate_up_proj.weight"), "ffn_down.weight": mlp.get("down_proj.weight") };
}

/** Cuts a fused matrix into runs of rows, each given as its GGUF name and its height. */
export function splitRows(fused: Tensor, heights: Readonly<Record<string, number>>): Tensors {
  let end = 0;
  const runs = Object.entries(heights).map(([name, height]) => {
    end += height;
    const rows = range(height, (row) => end - height + row);
    return [`${name}.weight`, pickRows(fused, rows)];
  });
  return Object.fromEntries(runs);
}

/** Attention's projections, for a graph that rotates neighbours. */
export function pairedAttention(projections: Tensors, config: JsonFields): Tensors {
  return {
    ...projections,
    ...pairedForRope(projections, "attn_q", config.size("num_attention_heads"), headSize(config)),
    ...pairedForRope(projections, "attn_k", keyHeadCount(config), headSize(config)),
  };
}

/** Transformers rotates element i of a head with element i + size/2. Some graphs rotate neighbours. */
export function pairedForRope(tensors: Tensors, name: string, heads: number, size: number): Tensors {
  const order = range(heads * size, (at) => at - (at % size) + ((at % size) >> 1) + ((at % 2) * size) / 2);
  const [weight, bias] = [tensors[`${name}.weight`], tensors[`${name}.bias`]];
  return { [`${name}.weight`]: weight && pickRows(weight, order), [`${name}.bias`]: bias && pickColumns(bias, order) };
}

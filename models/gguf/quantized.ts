// Foretells the types that libllama's quantiser gives a model's tensors, closely enough to tell their size.

import { TENSOR_TYPES, type TensorInfo, type TensorType } from "./format.ts";

const KEPT = /_norm\.|ffn_gate_inp\.|conv|position_embd|token_types|per_layer_model_proj/;
/** For rows that are not a multiple of 256 long. */
const FALLBACKS: Partial<Record<TensorType, TensorType>> = {
  ...{ IQ4_XS: "IQ4_NL", Q2_K: "Q4_0", Q3_K: "Q4_0" },
  ...{ Q4_K: "Q5_0", Q5_K: "Q5_1", Q6_K: "Q8_0" },
};
/** The mixes that keep the values' and the feed-forward's output finer: in every layer, or else in half of them. */
const FINER: Readonly<Record<string, TensorType>> = { q2_k: "Q3_K", q3_k_m: "Q4_K", q3_k_l: "Q5_K" };
const HALF_FINER = /^q[45]_k_m$/;

export function quantizedTensors(tensors: readonly TensorInfo[], mix: string): TensorInfo[] {
  const usual = mix.toUpperCase().replace(/_[SML]$/, "") as TensorType;
  const head = tensors.some(({ name }) => name === "output.weight") ? "output.weight" : "token_embd.weight";
  const wanted = (name: string): TensorType => {
    if (name === head && usual !== "Q8_0") return "Q6_K";
    if (name.includes(".attn_output.")) return FINER[mix] ?? usual;
    const layer = /^blk\.(\d+)\.(attn_v|attn_qkv|ffn_down)/.exec(name)?.[1];
    if (layer === undefined) return usual;
    return HALF_FINER.test(mix) && Number(layer) % 2 === 0 ? "Q6_K" : (FINER[mix] ?? usual);
  };
  return tensors.map((tensor) => {
    const { name, shape } = tensor;
    if (shape.length < 2 || !name.endsWith("weight") || KEPT.test(name)) return tensor;
    const fits = (type: TensorType): boolean => (shape.at(-1) as number) % TENSOR_TYPES[type].weights === 0;
    return { name, shape, type: [wanted(name), FALLBACKS[wanted(name)] ?? "F16"].find(fits) ?? "F16" };
  });
}

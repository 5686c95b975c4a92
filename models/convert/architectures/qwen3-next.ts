// Converts Qwen3-Next.

import { pickRows } from "../tensors/rearrange.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { routedAndSharedExperts } from "./parts/experts.ts";
import { describeHybrid, HYBRID_DEFAULTS, type LinearHeads, type SharedTensors } from "./parts/hybrid.ts";

export const qwen3Next: Architecture = {
  title: "Qwen3-Next",
  classes: ["Qwen3NextForCausalLM"],
  ggufName: "qwen3next",
  defaults: HYBRID_DEFAULTS,
  dropsScale: /\.(attn_qkv|attn_gate|ssm_ba|ssm_out)\./,
  describe: (config) => describeHybrid(config, { mlp: routedAndSharedExperts(config), linearAttention }),
};

/** The checkpoint has q, k, v and the gate z side by side for each key head. The graph wants all q, all k, all v. */
function linearAttention(weights: Weights, { keys, values, size }: LinearHeads, shared: SharedTensors): Tensors {
  const valueRows = (values / keys) * size;
  const stride = 2 * size + 2 * valueRows;
  const part = (start: number, length: number): number[] =>
    range(keys * length, (at) => Math.floor(at / length) * stride + start + (at % length));
  const fused = weights.get("in_proj_qkvz.weight");
  return {
    ...shared,
    "attn_qkv.weight": pickRows(fused, [...part(0, size), ...part(size, size), ...part(2 * size, valueRows)]),
    "attn_gate.weight": pickRows(fused, part(2 * size + valueRows, valueRows)),
    "ssm_ba.weight": weights.get("in_proj_ba.weight"),
  };
}

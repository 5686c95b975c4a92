// Converts Qwen3.5, dense and with experts.
// Qwen3.6 has the same architecture and class names.

import type { JsonFields } from "../../files/json-fields.ts";
import { pickColumns, pickRows } from "../tensors/rearrange.ts";
import { range } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Tensors } from "./architecture.ts";
import { denseMlp, type Mlp, routedAndSharedExperts } from "./parts/experts.ts";
import { describeHybrid, HYBRID_DEFAULTS, type LinearHeads, type SharedTensors } from "./parts/hybrid.ts";

export const qwen35: Architecture = {
  title: "Qwen3.5/3.6",
  classes: ["Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration"],
  ggufName: "qwen35",
  defaults: HYBRID_DEFAULTS,
  describe: (config) => describe(config, denseMlp),
};

export const qwen35Moe: Architecture = {
  title: "Qwen3.5/3.6-MoE",
  classes: ["Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration"],
  ggufName: "qwen35moe",
  defaults: HYBRID_DEFAULTS,
  describe: (config) => describe(config, routedAndSharedExperts(config)),
};

function describe(config: JsonFields, mlp: Mlp): ModelMapping {
  // How the rope's frequencies are shared among time, height and width. For text, all three are the position.
  const sections = config.section("rope_parameters").list("mrope_section") ?? [11, 11, 10];
  const metadata = { "rope.dimension_sections": Int32Array.from(range(4), (axis) => Number(sections[axis] ?? 0)) };
  return describeHybrid(config, { mlp, metadata, linearAttention });
}

/**
 * The checkpoint keeps a key head's value heads together: a0 a1 b0 b1. This graph repeats the key heads as a whole,
 * so it wants a0 b0 a1 b1, in every tensor that has a value-head axis.
 */
function linearAttention(weights: Weights, { keys, values, size }: LinearHeads, shared: SharedTensors): Tensors {
  const heads = range(values, (at) => (at % keys) * (values / keys) + Math.floor(at / keys));
  const channels = heads.flatMap((head) => range(size, (at) => head * size + at));
  const afterKeys = [...range(2 * keys * size), ...channels.map((channel) => 2 * keys * size + channel)];
  return {
    "attn_qkv.weight": pickRows(weights.get("in_proj_qkv.weight"), afterKeys),
    "attn_gate.weight": pickRows(weights.get("in_proj_z.weight"), channels),
    "ssm_alpha.weight": pickRows(weights.get("in_proj_a.weight"), heads),
    "ssm_beta.weight": pickRows(weights.get("in_proj_b.weight"), heads),
    ssm_a: pickColumns(shared.ssm_a, heads),
    "ssm_dt.bias": pickColumns(shared["ssm_dt.bias"], heads),
    "ssm_conv1d.weight": pickRows(shared["ssm_conv1d.weight"], afterKeys),
    "ssm_out.weight": pickColumns(shared["ssm_out.weight"], channels),
  };
}

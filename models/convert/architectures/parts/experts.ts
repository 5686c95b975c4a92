// Maps the tensors of mixture-of-experts layers.

import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import { asF32 } from "../../tensors/floats.ts";
import { pickRows, squeeze, stack, transpose } from "../../tensors/rearrange.ts";
import { range, type Tensor } from "../../tensors/tensor.ts";
import type { Weights } from "../../weights/weights.ts";
import type { Tensors } from "../architecture.ts";
import { feedForward } from "./blocks.ts";
import { requireSetting } from "./decoder.ts";

/** What follows attention in a layer. */
export interface Mlp {
  readonly metadata: Metadata;
  tensors(mlp: Weights): Tensors;
}

export const denseMlp: Mlp = { metadata: {}, tensors: feedForward };

/** Qwen's mixture of experts. libllama has one in every layer, and normalises the chosen experts' weights. */
export function routedExperts(config: JsonFields): Mlp {
  requireSetting(config, "norm_topk_prob", true);
  requireSetting(config, "decoder_sparse_step", 1);
  requireSetting(config, "mlp_only_layers", []);
  const count = config.size("num_experts", config.number("num_local_experts"));
  const size = config.size("moe_intermediate_size");
  return {
    metadata: {
      expert_count: { u32: count },
      expert_used_count: { u32: config.size("num_experts_per_tok") },
      expert_feed_forward_length: { u32: size },
    },
    tensors: (mlp) => ({
      "ffn_gate_inp.weight": asF32(mlp.get("gate.weight")),
      ...stackedExperts(mlp.under("experts"), count, size),
    }),
  };
}

type ExpertNames = readonly [gate: string, up: string, down: string];
const USUAL_NAMES: ExpertNames = ["gate_proj", "up_proj", "down_proj"];
export const MIXTRAL_NAMES: ExpertNames = ["w1", "w3", "w2"];

/** Experts come one by one, under `names`, or stacked, with each one's gate rows above its up rows. */
export function stackedExperts(
  experts: Weights,
  count: number,
  size: number,
  names: ExpertNames = USUAL_NAMES,
): Tensors {
  const fused = experts.find("gate_up_proj");
  if (!fused) {
    const each = (name: string): Tensor => stack(count, (at) => experts.get(`${at}.${name}.weight`));
    return {
      "ffn_gate_exps.weight": each(names[0]),
      "ffn_up_exps.weight": each(names[1]),
      "ffn_down_exps.weight": each(names[2]),
    };
  }
  // Qwen3-VL's stacks are [expert, input, output]. As in Transformers, only their shapes tell.
  const gateUp = fused.shape.at(-2) === 2 * size ? fused : transpose(fused);
  const down = experts.get("down_proj");
  const half = (first: number): Tensor =>
    pickRows(
      gateUp,
      range(size, (row) => first + row),
    );
  return {
    "ffn_gate_exps.weight": half(0),
    "ffn_up_exps.weight": half(size),
    "ffn_down_exps.weight": down.shape.at(-1) === size ? down : transpose(down),
  };
}

/** Routed experts, and a gated one that sees every token. */
export function routedAndSharedExperts(config: JsonFields): Mlp {
  const routed = routedExperts(config);
  const size = config.size("shared_expert_intermediate_size");
  return {
    metadata: { ...routed.metadata, expert_shared_feed_forward_length: { u32: size } },
    tensors: (mlp) => ({
      ...routed.tensors(mlp),
      ...feedForward(mlp.under("shared_expert"), "_shexp"),
      "ffn_gate_inp_shexp.weight": squeeze(mlp.get("shared_expert_gate.weight")),
    }),
  };
}

// Maps DeepSeek's kind of mixture of experts, which GLM and Nemotron-H also have.

import { Unsupported } from "../../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import { asF32 } from "../../tensors/floats.ts";
import type { Weights } from "../../weights/weights.ts";
import type { Tensors } from "../architecture.ts";
import { feedForward } from "./blocks.ts";
import { requireSetting } from "./decoder.ts";
import { type Mlp, stackedExperts } from "./experts.ts";

/** libllama's `llama_expert_gating_func_type`. */
export const GATING = { softmax: 1, sigmoid: 2 } as const;
export type Scoring = keyof typeof GATING;

/** A sigmoid router chooses by its scores and a bias, and may first choose among groups of experts. */
export function describeRouter(config: JsonFields, scoring: Scoring): Mlp {
  requireSetting(config, "scoring_func", scoring);
  const count = config.size("n_routed_experts");
  const isBiased = scoring === "sigmoid";
  // DeepSeek V2's own code, vLLM and Transformers each do something else with it.
  if (!isBiased) requireSetting(config, "norm_topk_prob", false);
  else requireSetting(config, "topk_method", "noaux_tc");
  return {
    metadata: {
      expert_count: { u32: count },
      expert_used_count: { u32: config.size("num_experts_per_tok") },
      expert_feed_forward_length: { u32: config.size("moe_intermediate_size") },
      expert_gating_func: { u32: GATING[scoring] },
      expert_weights_norm: config.flag("norm_topk_prob") ?? false,
      expert_weights_scale: { f32: config.number("routed_scaling_factor") ?? 1 },
      ...groupMetadata(config, count, isBiased),
    },
    tensors: (mlp) => ({
      "ffn_gate_inp.weight": asF32(mlp.get("gate.weight")),
      "exp_probs_b.bias": isBiased ? mlp.get("gate.e_score_correction_bias") : undefined,
    }),
  };
}

function groupMetadata(config: JsonFields, experts: number, isBiased: boolean): Metadata {
  const groups = config.size("n_group", 1);
  const chosen = config.size("topk_group", groups);
  if (chosen >= groups || (!isBiased && config.string("topk_method") === "greedy")) return {};
  if (!isBiased) {
    throw new Unsupported(
      "its router ranks groups of experts by their best one (topk_method group_limited_greedy), and the engine by " +
        `their best two. --hf-overrides '{"topk_method": "greedy"}' serves it with no groups, which changes its answers`,
    );
  }
  if (experts % groups !== 0 || experts < 2 * groups)
    throw config.fault("n_group", "a count of equal groups of two or more");
  return { expert_group_count: { u32: groups }, expert_group_used_count: { u32: chosen } };
}

/** A few dense layers, and then routed experts beside shared ones that have no gate. */
export function denseThenExperts(
  config: JsonFields,
  scoring: Scoring,
): { readonly metadata: Metadata; tensors(mlp: Weights, index: number): Tensors } {
  requireSetting(config, "moe_layer_freq", 1);
  requireSetting(config, "mlp_bias", false);
  const router = describeRouter(config, scoring);
  const [count, size] = [config.size("n_routed_experts"), config.size("moe_intermediate_size")];
  const dense = leadingDenseLayers(config);
  return {
    metadata: {
      ...router.metadata,
      leading_dense_block_count: { u32: dense },
      expert_shared_count: { u32: config.size("n_shared_experts") },
    },
    tensors: (mlp, index) =>
      index < dense
        ? feedForward(mlp)
        : {
            ...router.tensors(mlp),
            ...stackedExperts(mlp.under("experts"), count, size),
            ...feedForward(mlp.under("shared_experts"), "_shexp"),
          },
  };
}

function leadingDenseLayers(config: JsonFields): number {
  const types = config.list("mlp_layer_types");
  const count = types ? types.lastIndexOf("dense") + 1 : (config.number("first_k_dense_replace") ?? 0);
  if (types?.slice(0, count).includes("sparse")) {
    throw new Unsupported("its mlp_layer_types has a dense layer after one of experts, and the engine has them first");
  }
  return Math.min(count, config.size("num_hidden_layers"));
}

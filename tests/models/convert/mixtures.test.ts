// What the large mixtures of experts are refused for, from their small files alone.

import assert from "node:assert/strict";
import { test } from "node:test";
import { planConversion } from "../../../models/convert/convert.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { writeTinyMixture } from "../../support/tiny-mixtures.ts";

const file = scratchFiles();
const [deepseek, nemotron] = ["deepseek-v3", "nemotron-h"].map((name) => writeTinyMixture(file(name), name));
const v2 = { architectures: ["DeepseekV2ForCausalLM"], scoring_func: "softmax", n_group: 2, topk_group: 1 };
const minimax = { architectures: ["MiniMaxM2ForCausalLM"], num_local_experts: 4 };

for (const [folder, overrides, reason] of [
  [deepseek, { ...v2, topk_method: "group_limited_greedy" }, /by their best one.*--hf-overrides/],
  [deepseek, { ...v2, topk_method: "greedy", norm_topk_prob: true }, /norm_topk_prob/],
  [deepseek, { scoring_func: "softmax" }, /scoring_func/],
  [deepseek, { n_group: 4, topk_group: 2 }, /n_group .* equal groups of two or more/],
  [deepseek, { moe_layer_freq: 2 }, /moe_layer_freq/],
  [deepseek, { mlp_layer_types: ["sparse", "dense"] }, /dense layer after one of experts/],
  [deepseek, { num_hidden_layers: 27 }, /q_lora_rank, which the engine ignores/],
  [deepseek, { rope_interleave: false }, /rope_interleave/],
  [deepseek, { rope_scaling: { type: "linear", factor: 2 } }, /latent attention has only yarn/],
  [deepseek, { ...minimax, qk_norm_type: "per_head" }, /qk_norm_type/],
  [deepseek, { ...minimax, shared_intermediate_size: 64 }, /shared_intermediate_size/],
  [nemotron, { hybrid_override_pattern: "M-*E" }, /both dense layers and layers of experts/],
  [nemotron, { layers_block_type: ["mamba", "sliding_attention"] }, /kind "sliding_attention"/],
  [nemotron, { time_step_limit: [0.001, 100] }, /time_step_limit/],
  [nemotron, { mlp_hidden_act: "silu" }, /mlp_hidden_act/],
]) {
  test(`${JSON.stringify(overrides)} is refused`, () => assert.throws(() => planConversion(folder, overrides), reason));
}

test("the way round DeepSeek V2's groups works, and is not called idle", () => {
  const { metadata, notes } = planConversion(deepseek, { ...v2, topk_method: "greedy" });
  assert.deepEqual([metadata["deepseek2.expert_group_count"], notes], [undefined, []]);
});

test("Nemotron-H's layers are read from a pattern, or from a list in either spelling", () => {
  const { metadata } = planConversion(nemotron, {});
  for (const layers_block_type of [
    ["mamba", "attention", "mamba", "moe"],
    ["linear_attention", "full_attention", "linear_attention", "moe"],
  ]) {
    assert.deepEqual(planConversion(nemotron, { layers_block_type, num_hidden_layers: null }).metadata, metadata);
  }
});

// Small random checkpoints whose caches are unlike the usual one, with the names and keys of the published ones.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tensorMaker, writeTinyCheckpoint } from "./tiny-checkpoint.ts";
import { writeSafetensors } from "./write-safetensors.ts";

const [HIDDEN, HEADS, INNER, EXPERTS] = [64, 2, 64, 4];
const COMMON = {
  ...{ vocab_size: 288, hidden_size: HIDDEN, intermediate_size: INNER, num_attention_heads: HEADS },
  ...{ n_routed_experts: EXPERTS, moe_intermediate_size: INNER, n_shared_experts: 1, n_group: 1, topk_group: 1 },
  num_experts_per_tok: EXPERTS, // With fewer, rounding could flip a close choice of expert.
  ...{ max_position_embeddings: 4096, tie_word_embeddings: false },
};

const under = (prefix, shapes) => Object.entries(shapes).map(([name, shape]) => [`${prefix}.${name}`, shape]);
const experts = (shapes) =>
  Object.fromEntries([
    ...["shared_experts", ...Array.from({ length: EXPERTS }, (_, at) => `experts.${at}`)].flatMap((name) =>
      under(name, shapes),
    ),
    ["gate.weight", [EXPERTS, HIDDEN]],
    ["gate.e_score_correction_bias", [EXPERTS]],
  ]);
const UNGATED = { "up_proj.weight": [INNER, HIDDEN], "down_proj.weight": [HIDDEN, INNER] };

/** Attention has the real model's sizes, since the kernels are chosen by them. */
const deepseekLayer = (at) => [
  ...under(`model.layers.${at}`, { "input_layernorm.weight": [HIDDEN], "post_attention_layernorm.weight": [HIDDEN] }),
  ...under(`model.layers.${at}.mlp`, experts({ ...UNGATED, "gate_proj.weight": [INNER, HIDDEN] })),
  ...under(`model.layers.${at}.self_attn`, {
    "q_a_proj.weight": [32, HIDDEN],
    "q_a_layernorm.weight": [32],
    "q_b_proj.weight": [HEADS * 192, 32],
    "kv_a_proj_with_mqa.weight": [576, HIDDEN],
    "kv_a_layernorm.weight": [512],
    "kv_b_proj.weight": [HEADS * 256, 512],
    "o_proj.weight": [HIDDEN, HEADS * 128],
  }),
];

const MIXERS = {
  M: {
    "in_proj.weight": [2 * 128 + 4 * 128 + 2, HIDDEN],
    "conv1d.weight": [128 + 4 * 128, 1, 4],
    "conv1d.bias": [128 + 4 * 128],
    ...{ dt_bias: [2], A_log: [2], D: [2], "norm.weight": [128], "out_proj.weight": [HIDDEN, 128] },
  },
  "*": {
    "q_proj.weight": [HEADS * 128, HIDDEN],
    ...{ "k_proj.weight": [128, HIDDEN], "v_proj.weight": [128, HIDDEN], "o_proj.weight": [HIDDEN, HEADS * 128] },
  },
  E: experts(UNGATED),
};

const MIXTURES = {
  "deepseek-v3": {
    config: {
      ...{ architectures: ["DeepseekV3ForCausalLM"], num_hidden_layers: 2, first_k_dense_replace: 0 },
      ...{ q_lora_rank: 32, kv_lora_rank: 512, qk_nope_head_dim: 128, qk_rope_head_dim: 64, v_head_dim: 128 },
      ...{ scoring_func: "sigmoid", topk_method: "noaux_tc", moe_layer_freq: 1, num_nextn_predict_layers: 1 },
      rope_scaling: { type: "yarn", factor: 40, mscale: 1, mscale_all_dim: 1, original_max_position_embeddings: 128 },
    },
    embedding: "model.embed_tokens.weight",
    shapes: [
      ...[0, 1, 2].flatMap(deepseekLayer),
      ...under("model.layers.2", {
        ...{ "enorm.weight": [HIDDEN], "hnorm.weight": [HIDDEN], "eh_proj.weight": [HIDDEN, 2 * HIDDEN] },
        "shared_head.norm.weight": [HIDDEN],
        ...{ "shared_head.head.weight": [288, HIDDEN], "embed_tokens.weight": [288, HIDDEN] },
      }),
      ["model.norm.weight", [HIDDEN]],
    ],
  },
  "nemotron-h": {
    config: {
      ...{ architectures: ["NemotronHForCausalLM"], num_hidden_layers: 4, hybrid_override_pattern: "M*ME" },
      ...{ mamba_num_heads: 2, mamba_head_dim: 64, n_groups: 2, ssm_state_size: 128, conv_kernel: 4 },
      ...{ head_dim: 128, num_key_value_heads: 1, moe_shared_expert_intermediate_size: INNER },
    },
    embedding: "backbone.embeddings.weight",
    shapes: [
      ...[..."M*ME"].flatMap((kind, at) => [
        [`backbone.layers.${at}.norm.weight`, [HIDDEN]],
        ...under(`backbone.layers.${at}.mixer`, MIXERS[kind]),
      ]),
      ["backbone.norm_f.weight", [HIDDEN]],
    ],
  },
};

export const configOf = (architecture) => ({ ...COMMON, ...MIXTURES[architecture].config });

/** As with `writeTinyCheckpoint`, whose tokenizer and output it has, greedy output is lower-case letters. */
export function writeTinyMixture(folder, architecture) {
  const { embedding, shapes } = MIXTURES[architecture];
  const usual = writeTinyCheckpoint(folder, "qwen3", { config: { num_hidden_layers: 0 } });
  const { matrix, around } = tensorMaker(2);
  const tensor = (name, shape) =>
    shape.length > 1 ? matrix(shape) : around(name.endsWith("A_log") ? -4 : 1, ...shape);
  writeSafetensors(join(folder, "model.safetensors"), {
    ...Object.fromEntries(shapes.map(([name, shape]) => [name, tensor(name, shape)])),
    [embedding]: usual["model.embed_tokens.weight"],
    "lm_head.weight": usual["lm_head.weight"],
  });
  writeFileSync(join(folder, "config.json"), JSON.stringify(configOf(architecture)));
  return folder;
}

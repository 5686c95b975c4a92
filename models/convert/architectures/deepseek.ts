// Converts DeepSeek V2 and V3, and the models that have their latent attention: Kimi K2 and GLM-4.7-Flash.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import { pickRows, reshape, transpose } from "../tensors/rearrange.ts";
import { range, type Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Tensors } from "./architecture.ts";
import { amendedRope } from "./parts/amended.ts";
import { LLAMA_NORMS, linear, norms } from "./parts/blocks.ts";
import { type Decoder, describeDecoder, requireSetting } from "./parts/decoder.ts";
import { describeWithHead, lastLayerHead } from "./parts/mtp.ts";
import { describeRope, type Rope } from "./parts/rope.ts";
import { denseThenExperts, type Scoring } from "./parts/routing.ts";

const GRAPH = { ggufName: "deepseek2", dropsScale: /^(?!.*\.attn_output\.)/ };

export const deepseekV2: Architecture = {
  ...GRAPH,
  title: "DeepSeek-V2",
  classes: ["DeepseekV2ForCausalLM"],
  defaults: { q_lora_rank: 1536, n_shared_experts: 2, topk_method: "greedy" },
  describe: (config) => describe(config, "softmax"),
};

const V3_DEFAULTS = { n_shared_experts: 1, norm_topk_prob: true };

export const deepseekV3: Architecture = {
  ...GRAPH,
  title: "DeepSeek-V3, Kimi K2",
  classes: ["DeepseekV3ForCausalLM"],
  defaults: {
    ...V3_DEFAULTS,
    ...{ q_lora_rank: 1536, first_k_dense_replace: 3, routed_scaling_factor: 2.5, n_group: 8, topk_group: 4 },
  },
  describe: (config) => describe(config, "sigmoid"),
};

export const glm4MoeLite: Architecture = {
  ...GRAPH,
  title: "GLM-4.7-Flash",
  classes: ["Glm4MoeLiteForCausalLM"],
  defaults: {
    ...V3_DEFAULTS,
    q_lora_rank: 768,
    first_k_dense_replace: 1,
    routed_scaling_factor: 1.8,
    rms_norm_eps: 1e-5,
  },
  describe: (config) => describe(config, "sigmoid"),
};

/** Each head's key has a `plain` part, which is made from the latent row, and a `rotated` one that all heads share. */
interface Latent {
  readonly heads: number;
  readonly plain: number;
  readonly rotated: number;
  readonly value: number;
  readonly rank: number;
  /** 0 if queries are made in one step. */
  readonly queryRank: number;
}

function describe(config: JsonFields, scoring: Scoring): ModelMapping {
  requireSetting(config, "attention_bias", false);
  requireSetting(config, "rope_interleave", true);
  const latent: Latent = {
    heads: config.size("num_attention_heads"),
    plain: config.size("qk_nope_head_dim"),
    rotated: config.size("qk_rope_head_dim"),
    value: config.size("v_head_dim"),
    rank: config.size("kv_lora_rank"),
    queryRank: config.number("q_lora_rank") ?? 0,
  };
  const layers = config.size("num_hidden_layers");
  const seemsLite = layers === 26 || layers === 27 || (layers === 48 && config.size("vocab_size") === 128_256);
  if (seemsLite && latent.queryRank > 0) {
    throw new Unsupported(`it has a q_lora_rank, which the engine ignores in a model of ${layers} layers`);
  }
  const mlp = denseThenExperts(config, scoring);
  const decoder: Decoder = {
    rope: latentRope(config, latent.rotated),
    metadata: {
      // The cache holds one latent row for each token, which every head reads as both its key and its value.
      "attention.head_count_kv": { u32: 1 },
      "attention.key_length": { u32: latent.rank + latent.rotated },
      "attention.value_length": { u32: latent.rank },
      "attention.key_length_mla": { u32: latent.plain + latent.rotated },
      "attention.value_length_mla": { u32: latent.value },
      "attention.q_lora_rank": { u32: latent.queryRank },
      "attention.kv_lora_rank": { u32: latent.rank },
      ...mlp.metadata,
    },
    layer: (layer, index) => ({
      ...norms(layer, LLAMA_NORMS),
      ...latentAttention(layer.under("self_attn"), latent),
      ...mlp.tensors(layer.under("mlp"), index),
    }),
  };
  // libllama's graph for a head has no queries made in one step.
  return latent.queryRank > 0
    ? describeWithHead(config, decoder, lastLayerHead(config))
    : describeDecoder(config, decoder);
}

function latentAttention(weights: Weights, { heads, plain, value, rank, queryRank }: Latent): Tensors {
  const expansion = weights.get("kv_b_proj.weight");
  const part = (start: number, size: number): Tensor => {
    const rows = range(heads * size, (at) => Math.floor(at / size) * (plain + value) + start + (at % size));
    return reshape(pickRows(expansion, rows), [heads, size, rank]);
  };
  return {
    ...(queryRank > 0
      ? {
          ...linear("attn_q_a", weights.under("q_a_proj")),
          ...norms(weights, { attn_q_a_norm: "q_a_layernorm" }),
          ...linear("attn_q_b", weights.under("q_b_proj")),
        }
      : linear("attn_q", weights.under("q_proj"))),
    ...linear("attn_kv_a_mqa", weights.under("kv_a_proj_with_mqa")),
    ...norms(weights, { attn_kv_a_norm: "kv_a_layernorm" }),
    // The graph takes queries into the latent space, and not keys out of it.
    "attn_k_b.weight": transpose(part(0, plain)),
    "attn_v_b.weight": part(plain, value),
    ...linear("attn_output", weights.under("o_proj")),
  };
}

/** Here YaRN has two magnitudes: one for the rotated part of queries and keys, and one for the whole of both. */
function latentRope(config: JsonFields, size: number): Rope {
  const rope = config.section("rope_parameters");
  const type = rope.string("rope_type") ?? "default";
  if (type === "default") return describeRope(config, size);
  if (type !== "yarn") throw new Unsupported(`its rope scaling is ${type}, and latent attention has only yarn`);
  const { metadata } = describeRope(amendedRope(config, { beta_fast: null, beta_slow: null }), size);
  const f32 = (key: string): number => (metadata[`rope.scaling.${key}`] as { f32: number }).f32;
  const logFactor = Math.log(f32("factor"));
  const rotated = f32("attn_factor") * (1 + 0.1 * logFactor);
  const whole = 1 + 0.1 * (rope.number("mscale_all_dim") ?? 0) * logFactor;
  // libllama's whole is rotated × (1 + multiplier × logFactor). With any multiplier, attn_factor is all of rotated.
  const multiplier = Math.fround((whole / rotated - 1) / logFactor) || 0;
  return {
    metadata: {
      ...metadata,
      ...(multiplier !== 0 && {
        "rope.scaling.attn_factor": { f32: rotated },
        "rope.scaling.yarn_log_multiplier": { f32: multiplier },
      }),
      "rope.scaling.yarn_beta_fast": { f32: rope.number("beta_fast") || 32 },
      "rope.scaling.yarn_beta_slow": { f32: rope.number("beta_slow") || 1 },
    },
  };
}

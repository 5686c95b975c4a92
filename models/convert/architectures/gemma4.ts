// Converts Gemma 4: dense, with experts, or with per-layer embeddings and a KV cache that layers share.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import { asF32, valuesOf, vector } from "../tensors/floats.ts";
import { withScratch } from "../tensors/scratch.ts";
import { range, type Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, ModelMapping, Tensors } from "./architecture.ts";
import { feedForward, GEMMA_NORMS, linear, norms } from "./parts/blocks.ts";
import { describeDecoder, layersOfKind, requireSetting } from "./parts/decoder.ts";
import { stackedExperts } from "./parts/experts.ts";
import type { Rope } from "./parts/rope.ts";

const DEFAULTS = {
  ...{ vocab_size: 262_144, num_attention_heads: 8, num_key_value_heads: 4, head_dim: 256, global_head_dim: 512 },
  tie_word_embeddings: true,
} as const;

export const gemma4: Architecture = {
  title: "Gemma 4",
  classes: ["Gemma4ForCausalLM", "Gemma4ForConditionalGeneration"],
  ggufName: "gemma4",
  defaults: { ...DEFAULTS, max_position_embeddings: 131_072, sliding_window: 512, hidden_size_per_layer_input: 256 },
  dropsScale: /^per_layer_|\.(inp_gate|proj)\./,
  describe,
};

export const gemma4Unified: Architecture = {
  ...gemma4,
  title: "Gemma 4 Unified",
  classes: ["Gemma4UnifiedForCausalLM", "Gemma4UnifiedForConditionalGeneration"],
  defaults: {
    ...DEFAULTS,
    max_position_embeddings: 262_144,
    sliding_window: 1024,
    use_bidirectional_attention: "vision",
  },
};

function describe(config: JsonFields): ModelMapping {
  requireSetting(config, "hidden_activation", "gelu_pytorch_tanh");
  requireSetting(config, "use_bidirectional_attention", "vision");
  requireSetting(config, "attention_bias", false);
  // Transformers makes the last layer attend fully, whatever the config says.
  const slides = layersOfKind(config, "sliding_attention", 6).fill(0, -1);
  const firstShared = firstSharedLayer(config, slides);
  const heads = { sliding: headsOf(config, slides, 1), full: headsOf(config, slides, 0) };
  const perLayer = config.number("hidden_size_per_layer_input") ?? 0;
  if (perLayer > 0) requireSetting(config, "vocab_size_per_layer_input", config.size("vocab_size"));
  const [size, isDoubled] = [config.size("intermediate_size"), config.flag("use_double_wide_mlp")];
  const keysAreValues = config.flag("attention_k_eq_v");
  const experts = config.flag("enable_moe_block") && {
    count: config.size("num_experts"),
    size: config.size("moe_intermediate_size", config.number("expert_intermediate_size")),
  };
  const model = describeDecoder(config, {
    rope: proportionalRope(config, heads.full.size),
    takesRopeFactors: true,
    metadata: {
      feed_forward_length: slides.map((_, index) => (isDoubled && index >= firstShared ? 2 * size : size)),
      "attention.head_count_kv": slides.map((isSliding) => (isSliding ? heads.sliding : heads.full).count),
      "attention.key_length": { u32: heads.full.size },
      "attention.value_length": { u32: heads.full.size },
      "attention.key_length_swa": { u32: heads.sliding.size },
      "attention.value_length_swa": { u32: heads.sliding.size },
      "rope.dimension_count_swa": { u32: heads.sliding.size },
      "attention.sliding_window": { u32: config.size("sliding_window") },
      "attention.sliding_window_pattern": slides,
      "attention.shared_kv_layers": { u32: slides.length - firstShared },
      embedding_length_per_layer_input: { u32: perLayer },
      final_logit_softcapping: { f32: config.number("final_logit_softcapping") ?? 0 },
      ...(experts && {
        expert_count: { u32: experts.count },
        expert_used_count: { u32: config.size("top_k_experts") },
        expert_feed_forward_length: { u32: experts.size },
      }),
    },
    layer: (layer, index) => ({
      ...norms(layer, { ...GEMMA_NORMS, attn_q_norm: "self_attn.q_norm" }),
      ...linear("attn_q", layer.under("self_attn.q_proj")),
      ...(index < firstShared ? keysAndValues(layer, !keysAreValues || slides[index] === 1) : skipKeys(layer)),
      ...linear("attn_output", layer.under("self_attn.o_proj")),
      ...feedForward(layer.under("mlp")),
      ...(experts && expertTensors(layer, experts.count, experts.size)),
      ...(perLayer > 0 && {
        "inp_gate.weight": layer.get("per_layer_input_gate.weight"),
        "proj.weight": layer.get("per_layer_projection.weight"),
        "post_norm.weight": layer.get("post_per_layer_input_norm.weight"),
      }),
      "layer_output_scale.weight": layer.find("layer_scalar"),
    }),
  });
  return {
    ...model,
    tensors: (weights) => ({
      ...model.tensors(weights),
      ...(perLayer > 0 && {
        "per_layer_token_embd.weight": weights.get("embed_tokens_per_layer.weight"),
        "per_layer_model_proj.weight": weights.get("per_layer_model_projection.weight"),
        "per_layer_proj_norm.weight": weights.get("per_layer_projection_norm.weight"),
      }),
    }),
  };
}

/** From this layer on, each reads the keys and values of the last earlier layer of its own kind. */
function firstSharedLayer(config: JsonFields, slides: Int32Array): number {
  const first = slides.length - (config.number("num_kv_shared_layers") ?? 0);
  if (first === slides.length || (slides[first - 2] === 1 && slides[first - 1] === 0)) return first;
  throw new Unsupported("its shared KV layers do not follow a sliding layer and a full one, as the engine's do");
}

/** The key heads of one kind of layer. Newer configs list them by layer, and older ones have `global` keys. */
function headsOf(config: JsonFields, slides: Int32Array, isSliding: number): { count: number; size: number } {
  const usual = { count: config.size("num_key_value_heads"), size: config.size("head_dim") };
  if (!config.get("per_layer_config")) {
    if (isSliding) return usual;
    const count = config.flag("attention_k_eq_v") ? config.number("num_global_key_value_heads") : undefined;
    return { count: count ?? usual.count, size: config.size("global_head_dim") };
  }
  const listed = config.section("per_layer_config");
  const ofKind = range(slides.length).filter((index) => slides[index] === isSliding);
  const [first = usual, ...rest] = ofKind.map((index) => {
    const own = listed.section(Object.keys(listed.json).find((key) => Number(key) === index) ?? "");
    const heads = { count: own.size("num_key_value_heads", usual.count), size: own.size("head_dim", usual.size) };
    const other = Object.keys(own.json).find((key) => !own.asked.has(key));
    if (other) throw new Unsupported(`its per_layer_config sets ${other}`);
    return heads;
  });
  if (rest.every(({ count, size }) => count === first.count && size === first.size)) return first;
  throw new Unsupported("its per_layer_config gives layers of one kind different heads");
}

/** Full layers turn only the fastest of their frequencies. The rest get a divisor that stops them. */
function proportionalRope(config: JsonFields, headSize: number): Rope {
  const rope = config.section("rope_parameters");
  const isUsual = Object.keys(rope.json).length === 0;
  requireSetting(rope, "rope_type", "proportional");
  requireSetting(rope, "sliding_type", "default");
  const turning = Math.floor(((rope.number("partial_rotary_factor") ?? (isUsual ? 0.25 : 1)) * headSize) / 2);
  return {
    metadata: {
      context_length: { u32: config.size("max_position_embeddings") },
      "rope.freq_base": { f32: rope.number("rope_theta") ?? 1_000_000 },
      "rope.freq_base_swa": { f32: rope.number("sliding_theta") ?? 10_000 },
      "rope.dimension_count": { u32: headSize },
    },
    factors: vector(range(headSize / 2, (pair) => (pair < turning ? (rope.number("factor") ?? 1) : 1e30))),
  };
}

function keysAndValues(layer: Weights, hasValues: boolean): Tensors {
  return {
    ...norms(layer, { attn_k_norm: "self_attn.k_norm" }),
    ...linear("attn_k", layer.under("self_attn.k_proj")),
    ...(hasValues && linear("attn_v", layer.under("self_attn.v_proj"))),
  };
}

/** Google's checkpoints have these even in the layers that never use them. */
function skipKeys(layer: Weights): Tensors {
  for (const name of ["k_proj", "v_proj", "k_norm"]) layer.find(`self_attn.${name}.weight`);
  return {};
}

function expertTensors(layer: Weights, count: number, size: number): Tensors {
  const experts = stackedExperts(layer.under("experts"), count, size);
  // The graph has one factor on each expert's output, for both the router's and NVFP4's.
  const { scales, ...down } = experts["ffn_down_exps.weight"] as Tensor;
  const factors = withScratch(() => Array.from(valuesOf(layer.get("router.per_expert_scale"))));
  return {
    ...norms(layer, {
      post_ffw_norm_1: "post_feedforward_layernorm_1",
      pre_ffw_norm_2: "pre_feedforward_layernorm_2",
      post_ffw_norm_2: "post_feedforward_layernorm_2",
    }),
    "ffn_gate_inp.weight": asF32(layer.get("router.proj.weight")),
    "ffn_gate_inp.scale": layer.get("router.scale"),
    ...experts,
    "ffn_down_exps.weight": down,
    "ffn_down_exps.scale": vector(factors.map((factor, expert) => factor * (scales?.[expert] ?? 1))),
  };
}

// Maps the settings of rotary position embeddings, with linear, Llama 3, YaRN and LongRoPE scaling.

import { Unsupported } from "../../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../../files/json-fields.ts";
import type { Metadata } from "../../../gguf/write.ts";
import { vector } from "../../tensors/floats.ts";
import { range, type Tensor } from "../../tensors/tensor.ts";
import type { Tensors } from "../architecture.ts";

export interface Rope {
  /** The context length is among these keys, since scaling extends it. */
  readonly metadata: Metadata;
  /** A divisor for each frequency. */
  readonly factors?: Tensor;
  /** LongRoPE's two sets of divisors. */
  readonly tensors?: Tensors;
}

function unscaled(config: JsonFields, headSize: number) {
  const rope = config.section("rope_parameters");
  const base = rope.number("rope_theta") ?? 10_000;
  const dimensions = Math.floor(headSize * (rope.number("partial_rotary_factor") ?? 1));
  const context = config.size("max_position_embeddings");
  const plain: Metadata = {
    context_length: { u32: context },
    "rope.freq_base": { f32: base },
    "rope.dimension_count": { u32: dimensions },
  };
  return { rope, base, dimensions, context, plain };
}

export function describeRope(config: JsonFields, headSize: number): Rope {
  const { rope, base, dimensions, context, plain } = unscaled(config, headSize);
  const original = rope.size("original_max_position_embeddings", context);
  const type = rope.string("rope_type") ?? "default";
  // Qwen2.5-VL's "mrope" is no scaling, but says that a position has three parts.
  if (type === "default" || type === "mrope") return { metadata: plain };
  if (!["llama3", "linear", "yarn"].includes(type)) {
    throw new Unsupported(`its rope scaling is ${type}, and the engine has linear, llama3 and yarn`);
  }
  const factor = rope.number("factor") ?? (type === "yarn" ? context / original : 0);
  if (factor < 1) throw rope.fault("factor", "at least 1");
  if (type === "llama3") {
    const wavelengths = range(dimensions / 2, (pair) => 2 * Math.PI * base ** ((2 * pair) / dimensions));
    return {
      metadata: plain,
      factors: vector(wavelengths.map((each) => llama3Divisor(rope, original / each, factor))),
    };
  }
  const metadata: Metadata = {
    ...plain,
    context_length: { u32: Math.max(context, Math.floor(original * factor)) },
    "rope.scaling.type": type,
    "rope.scaling.factor": { f32: factor },
  };
  return { metadata: type === "yarn" ? { ...metadata, ...yarnMetadata(rope, original, factor) } : metadata };
}

/** One set of divisors serves a context of up to `original` tokens, and the other a longer one. */
export function describeLongRope(config: JsonFields, headSize: number, original: number): Rope {
  const { rope, dimensions, context, plain } = unscaled(config, headSize);
  const divisors = (key: string): Tensor => {
    const values = (rope.list(key) ?? []).filter((value): value is number => typeof value === "number" && value > 0);
    if (values.length !== dimensions / 2) throw rope.fault(key, `a list of ${dimensions / 2} positive numbers`);
    return vector(values);
  };
  const factor = Math.max(1, rope.number("factor") ?? context / original);
  const magnitude = rope.number("attention_factor") ?? Math.sqrt(1 + Math.log(factor) / Math.log(original));
  return {
    metadata: {
      ...plain,
      "rope.scaling.original_context_length": { u32: original },
      "rope.scaling.attn_factor": { f32: magnitude },
    },
    tensors: {
      "rope_factors_long.weight": divisors("long_factor"),
      "rope_factors_short.weight": divisors("short_factor"),
    },
  };
}

/** Llama 3 slows frequencies that made few `turns` in the original context, keeps fast ones, and blends between. */
function llama3Divisor(rope: JsonFields, turns: number, factor: number): number {
  const few = rope.number("low_freq_factor") ?? 1;
  const many = rope.number("high_freq_factor") ?? 4;
  const kept = turns >= many ? 1 : turns <= few ? 0 : (turns - few) / (many - few);
  return 1 / (kept + (1 - kept) / factor);
}

function yarnMetadata(rope: JsonFields, original: number, factor: number): Metadata {
  if ((rope.number("beta_fast") || 32) !== 32 || (rope.number("beta_slow") || 1) !== 1) {
    throw new Unsupported("its YaRN changes beta_fast or beta_slow, which the engine fixes at 32 and 1");
  }
  const magnitude = (strength: number): number => 1 + 0.1 * strength * Math.log(factor);
  const [scale, scaleAll] = [rope.number("mscale"), rope.number("mscale_all_dim")];
  const implied = scale && scaleAll ? magnitude(scale) / magnitude(scaleAll) : magnitude(1);
  return {
    "rope.scaling.original_context_length": { u32: original },
    // ggml always applies the standard magnitude; this key multiplies it.
    "rope.scaling.attn_factor": { f32: (rope.number("attention_factor") ?? implied) / magnitude(1) },
  };
}

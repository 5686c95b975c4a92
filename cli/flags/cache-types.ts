// The values of `--kv-cache-dtype`, and the type of KV cache that each stands for.

import { oneOf } from "./readers.ts";

/** vLLM's own schemes, of 3 to 8 bits. Plain q4_0 loses more than they do, so none becomes that unasked. */
const SCHEMES = [
  ...["fp8_inc", "fp8_ds_mla", "fp8_per_token_head", "int8_per_token_head", "int4_per_token_head"],
  ...["nvfp4", "nvfp4_4over6", "nvfp4_ds_mla", "mxfp4_mla", "ultraquant_4bit"],
  ...["turboquant_k8v4", "turboquant_4bit_nc", "turboquant_k3v4_nc", "turboquant_3bit_nc"],
  ...["octave_k3v4", "octave_k3v3", "octave_k3v3_compact"],
];

const TYPES = {
  auto: "f16",
  f16: "f16",
  float16: "f16",
  bf16: "bf16",
  bfloat16: "bf16",
  f32: "f32",
  fp8: "q8_0",
  fp8_e4m3: "q8_0",
  fp8_e5m2: "q8_0",
  q8_0: "q8_0",
  q4_0: "q4_0",
} as const;

type Name = keyof typeof TYPES;

export function cacheTypeName(text: string): string {
  const name = text.trim().toLowerCase();
  return SCHEMES.includes(name) ? name : oneOf(...Object.keys(TYPES))(text);
}

export function cacheTypeOf(name = "auto"): (typeof TYPES)[Name] {
  return SCHEMES.includes(name) ? "q8_0" : TYPES[name as Name];
}

export function cacheTypeWarnings(name = "auto"): string[] {
  return SCHEMES.includes(name) ? [`--kv-cache-dtype ${name} is q8_0 here. q4_0 is smaller, and less exact`] : [];
}

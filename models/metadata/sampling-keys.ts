// The names of a model's sampling defaults, in generation_config.json and in GGUF.

import type { ModelFile } from "./model-file.ts";

/** The sampling defaults that a model can carry, as generation_config.json and GGUF spell them. */
export const SAMPLING_KEYS = [
  { name: "temperature", config: "temperature", gguf: "general.sampling.temp" },
  { name: "topK", config: "top_k", gguf: "general.sampling.top_k" },
  { name: "topP", config: "top_p", gguf: "general.sampling.top_p" },
  { name: "minP", config: "min_p", gguf: "general.sampling.min_p" },
  { name: "repetitionPenalty", config: "repetition_penalty", gguf: "general.sampling.penalty_repeat" },
] as const;

/** A negative value, such as `top_k: -1`, is how some files say "not set". */
export function readSampling(
  read: (key: (typeof SAMPLING_KEYS)[number]) => number | undefined,
): ModelFile["samplingDefaults"] {
  const values = SAMPLING_KEYS.map((key) => [key.name, read(key) ?? -1] as const);
  return Object.fromEntries(values.filter(([, value]) => value >= 0));
}

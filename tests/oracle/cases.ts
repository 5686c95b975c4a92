// The combinations of architecture, precision and tokenizer that are compared with Transformers.

import { EFFORT } from "../support/fuzz.ts";
import { MIXTURES, MORE_MIXTURES } from "./mixtures.ts";
import { MORE_QUANTIZED, QUANTIZED, SENSITIVE } from "./quantized-cases.ts";

const YARN = { rope_type: "yarn", factor: 4, original_max_position_embeddings: 128 };
/** With config.json spelled as in the publisher's repositories. */
const PUBLISHED = { published: true };

/** The names are those of architectures.py, llama_kin.py, precisions.py and vocabularies.py. */
const TABLE = [
  ["llama", "f32", "llama2"],
  ["llama", "nvfp4", "gpt2"],
  ["llama3", "bf16", "llama3", { sharded: true }],
  ["llama3", "fp8-channel", "llama3"],
  ["llama-linear", "f16", "metaspace"],
  ["mistral", "f32", "mistral"],
  ["mistral", "nvfp4-modelopt", "mistral"],
  ["mistral-wrapped", "bf16", "tekken"],
  ["ministral3-wrapped", "f32", "tekken"],
  ["qwen2", "f32", "qwen2"],
  ["qwen2", "nvfp4", "qwen2"],
  ["qwen2-yarn", "f32", "qwen2"],
  ["qwen3", "bf16", "qwen2"],
  ["qwen3", "f32", "qwen2", { overrides: { rope_parameters: YARN } }],
  ["qwen3", "fp8-tensor", "qwen2"],
  ["qwen3", "mxfp4-compressed", "qwen2"],
  ["qwen3-moe", "f32", "qwen2", { sharded: true }],
  ["qwen3-moe", "nvfp4-modelopt", "qwen2"],
  ["qwen3-next", "f32", "qwen2", { head: true }],
  ["qwen3-next", "nvfp4", "qwen2"],
  ["qwen3.6", "f32", "qwen3.5", { head: true }],
  ["qwen3.6-wrapped", "f32", "qwen3.5", { overrides: { text_config: { rope_parameters: YARN } } }],
  ["qwen3.6-wrapped", "nvfp4", "qwen3.5"],
  ["qwen3.6-moe", "f32", "qwen3.5", { head: true }],
  ["qwen3.6-moe-wrapped", "bf16", "qwen3.5", { sharded: true }],
  ["qwen3.6-moe-wrapped", "nvfp4-redhat", "qwen3.5"],
  ["qwen3.6-moe-wrapped", "mixed-nvidia", "qwen3.5", SENSITIVE],
  ["qwen3.6-moe-wrapped", "fp8-block", "qwen3.5", SENSITIVE],
  ...MIXTURES,
  ["gpt-oss", "f32", "o200k"],
  ["gpt-oss", "mxfp4", "o200k"],
  ["gemma3", "f32", "gemma"],
  ["gemma3", "nvfp4", "gemma"],
  ["gemma3-wrapped", "bf16", "gemma"],
  ["gemma4-moe", "f32", "gemma"],
  ["qwen2.5-vl", "f32", "qwen2"],
  ["qwen3-vl-moe", "f32", "qwen2"],
  ...QUANTIZED,
  ["gemma2", "f32", "gemma", PUBLISHED],
  ["glm4", "f32", "llama3", PUBLISHED],
  ["phi3", "f32", "phi3", PUBLISHED],
  ["phi4-mini-short", "f32", "phi4", PUBLISHED],
  ["granite-moe", "f32", "gpt2", PUBLISHED],
  ["olmo3", "f32", "llama3", PUBLISHED],
  ["lfm2", "f32", "cl100k", PUBLISHED],
];

/** For longer runs. */
const MORE = [
  ["gemma4", "f32", "gemma"],
  ["gemma4-moe", "nvfp4-modelopt", "gemma"],
  ["gemma4-edge", "f32", "gemma"],
  ["gemma4-edge", "nvfp4", "gemma"],
  ...MORE_MIXTURES,
  ["idefics3", "f32", "gpt2"],
  ["qwen3-vl", "f32", "qwen2"],
  ["qwen3-vl", "nvfp4", "qwen2"],
  ...MORE_QUANTIZED,
  ["phi4-mini", "f32", "phi4"],
  ["mixtral", "f32", "mistral", PUBLISHED],
  ["smollm3", "f32", "llama3", PUBLISHED],
  ["qwen2-moe", "f32", "qwen2", PUBLISHED],
  ["gemma2", "nvfp4", "gemma"],
  ["glm", "f32", "llama3", PUBLISHED],
  ["glm4", "nvfp4", "llama3"],
  ["phi3", "nvfp4", "phi3"],
  ["phi4", "f32", "phi4", PUBLISHED],
  ["phi4-mini", "nvfp4", "phi4"],
  ["granite", "f32", "gpt2", PUBLISHED],
  ["granite", "nvfp4", "gpt2"],
  ["granite-moe-shared", "f32", "gpt2", { newNames: true }],
  ["granite4", "f32", "llama3", PUBLISHED],
  ["granite4-hybrid", "f32", "llama3", PUBLISHED],
  ["granite4-hybrid", "bf16", "llama3"],
  ["mixtral", "bf16", "mistral", { newNames: true }],
  ["mixtral", "nvfp4-modelopt", "mistral"],
  ["smollm3", "nvfp4", "llama3"],
  ["olmo2", "f32", "llama3", PUBLISHED],
  ["olmo3", "nvfp4", "llama3"],
  ["qwen2-moe", "nvfp4-modelopt", "qwen2"],
  ["lfm2", "nvfp4", "llama3"],
  ["gpt2", "f32", "gpt2"],
  ["phi3", "gptq", "phi3"],
  ["phi4-mini", "awq", "phi4"],
  ["mixtral", "awq", "mistral"],
  ["lfm2", "gptq", "llama3"],
];

export const CASES = [...TABLE, ...(EFFORT > 1 ? MORE : [])].map(([architecture, precision, tokenizer, options]) => ({
  name: `${architecture} in ${precision}${options?.overrides ? " with YaRN" : ""}`,
  ...{ architecture, precision, tokenizer, ...options },
}));

// The cases for mixtures.py and heads.py, in the form of those in cases.ts.

const head = { head: true };

export const MIXTURES = [
  ["deepseek-v2-lite", "f32", "gpt2"],
  ["deepseek-v3", "f32", "gpt2", head],
  ["kimi-k2", "f32", "gpt2"],
  ["glm4-moe", "f32", "llama3", head],
  ["minimax-m2", "f32", "o200k"],
  ["nemotron-h-latent", "f32", "tekken"],
];

export const MORE_MIXTURES = [
  ["deepseek-v3-unscaled", "fp8-block", "gpt2"],
  ["deepseek-v3", "bf16", "gpt2", { sharded: true }],
  ["deepseek-v3", "nvfp4", "gpt2"],
  ["deepseek-v3-uneven", "f32", "gpt2"],
  ["deepseek-v3-plain-yarn", "f32", "gpt2"],
  ["glm4-moe-air", "fp8-channel", "llama3"],
  ["glm4-moe", "nvfp4", "llama3"],
  ["glm4-moe-lite", "f32", "llama3", head],
  ["minimax-m2", "bf16", "o200k"],
  ["minimax-m2", "f16", "o200k", { newNames: true }],
  ["nemotron-h-moe", "f32", "tekken", { newNames: true }],
  ["nemotron-h", "f32", "tekken"],
  ["nemotron-h-moe", "bf16", "tekken"],
  ["nemotron-h-latent", "nvfp4-modelopt", "tekken"],
];

// The checkpoints with integer weights that are compared with Transformers, as rows for cases.ts.

/** With exact 8-bit weights, rounding the activations alone costs this model up to 0.05. */
export const SENSITIVE = { limit: 0.08 };

export const QUANTIZED = [
  ["llama", "awq", "llama2"],
  ["qwen3-moe", "gptq", "qwen2"],
  ["qwen3.6-moe-wrapped", "compressed-mixed", "qwen3.5", SENSITIVE],
];

export const MORE_QUANTIZED = [
  ["qwen3.6-moe-wrapped", "w8a16", "qwen3.5", SENSITIVE],
  ["qwen3.6-moe", "gptq-desc-act", "qwen3.5", SENSITIVE],
  ["llama", "gptq-desc-act", "llama2"],
  ["llama", "w4a16", "llama2"],
  ["mistral", "gptq-8", "mistral"],
  ["qwen2", "gptq-zeros", "qwen2"],
  ["qwen2", "w8a8", "qwen2"],
  ["qwen3", "gptq-v2", "qwen2"],
  ["qwen3", "gptq-8-zeros", "qwen2"],
  ["qwen3", "compressed-fp8-block", "qwen2"],
  ["qwen3-moe", "awq", "qwen2"],
  ["qwen3-moe", "w8a16", "qwen2"],
  ["qwen3-next", "w4a16-zeros", "qwen2"],
  ["qwen3.6", "awq", "qwen3.5"],
  ["gemma3", "w4a16", "gemma"],
  ["gemma4-moe", "awq", "gemma"],
];

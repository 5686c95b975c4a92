// The GGUF keys that list the added tokens which take in the whitespace before or after them.

export const STRIPPING_KEYS = {
  left: "plumbline.tokenizer.strips_left",
  right: "plumbline.tokenizer.strips_right",
} as const;

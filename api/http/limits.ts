// The limits on one request. Each is far above what agents send; docs/api.md states them.

export const LIMITS = {
  bodyBytes: 32 * 1024 * 1024,
  /** Of a multipart form, beside its file. */
  formBytes: 1024 * 1024,
  formFields: 1024,
  nesting: 128,
  jsonValues: 4_000_000,
  /** Keys, objects and arrays, which cost far more to parse than the numbers of a token prompt. */
  jsonFields: 400_000,
  messages: 16_384,
  /** Content parts, or tool calls, in one message. */
  parts: 4096,
  tools: 1024,
  choices: 128,
  /** Prompts times choices. */
  sequences: 2048,
  stopStrings: 64,
  stopStringLength: 1024,
  stopTokens: 1024,
  /** Over all choices, since the engine gets a copy for each. */
  biasedTokens: 262_144,
  saltLength: 1024,
  topLogprobs: 20,
  options: 16_384,
  /** All stored Responses together, as JSON. */
  storedCharacters: 64 * 1024 * 1024,
} as const;

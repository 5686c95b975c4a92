// The reasoning and tool-call syntax of Qwen3, and of other models that write Hermes-style calls.

import type { Family } from "../family.ts";
import { gap, jsonKey, QUOTED_NAME, thinkTags, usually } from "../syntax.ts";

/**
 * Qwen3, Qwen2.5, QwQ, Hermes and SmolLM3.
 *
 *     <think>\nREASONING\n</think>\n\nTEXT\n<tool_call>\n{"name": "f", "arguments": {...}}\n</tool_call>
 */
export const qwen3: Family = {
  name: "qwen3",
  signs: ["<tool_call>", '{"name"'],
  toolCallParsers: ["hermes", "qwen3_json", "granite4"],
  reasoningParsers: ["qwen3", "nemotron_v3", "olmo3", "step3", "step3p5", "step5"],
  ends: ["<|im_end|>"],
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: {
    starts: [{ tag: "<tool_call>" }],
    afterText: "\n",
    head: [gap("\n"), "{", gap(), ...jsonKey("name"), QUOTED_NAME, gap(), ",", gap(" "), ...jsonKey("arguments")],
    arguments: { kind: "json" },
    tail: [gap(), "}", usually(gap("\n"), "</tool_call>")],
    again: [gap("\n"), "<tool_call>"],
  },
};

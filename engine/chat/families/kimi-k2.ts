// The reasoning and tool-call syntax of Kimi K2.

import type { Family } from "../family.ts";
import { gap, ID, NAME, thinkTags, usually } from "../syntax.ts";

const CALL_BEGIN = "<|tool_call_begin|>";

/**
 * Kimi K2. The name exists only inside the call's id, and the model copies the form of the ids that it has seen.
 *
 *     <|tool_calls_section_begin|><|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{...}<|tool_call_end|>
 *     <|tool_calls_section_end|>
 */
export const kimiK2: Family = {
  name: "kimi-k2",
  signs: ["<|tool_calls_section_begin|>"],
  toolCallParsers: ["kimi_k2"],
  reasoningParsers: ["kimi_k2"],
  ends: ["<|im_end|>"],
  callId: (_, name, index) => `functions.${name}:${index}`,
  thinkingSwitch: "thinking",
  thought: thinkTags("", "", ""),
  calls: {
    starts: [{ tag: "<|tool_calls_section_begin|>", rest: [gap(), CALL_BEGIN] }, { tag: CALL_BEGIN }],
    head: [gap(), usually("functions."), NAME, ":", ID, gap(), "<|tool_call_argument_begin|>", gap()],
    arguments: { kind: "json" },
    tail: [usually(gap(), "<|tool_call_end|>")],
    again: [gap(), CALL_BEGIN],
    end: [usually(gap(), "<|tool_calls_section_end|>")],
  },
};

// The reasoning and tool-call syntax of Gemma 4.

import type { Family } from "../family.ts";
import { gap, NAME } from "../syntax.ts";

/**
 * Gemma 4.
 *
 *     <|channel>thought\nREASONING\n<channel|><|tool_call>call:f{key:<|"|>text<|"|>,n:3}<tool_call|>
 */
export const gemma4: Family = {
  name: "gemma-4",
  signs: ["<|tool_call>", '<|"|>'],
  toolCallParsers: ["gemma4"],
  reasoningParsers: ["gemma4"],
  ends: ["<turn|>", "<|tool_response>"],
  // After the results of calls that came with text, the template closes the turn and opens no other.
  lead: ["<|turn>", "model\n"],
  thought: { open: ["<|channel>"], close: "<channel|>", padding: ["thought\n", "\n", ""] },
  calls: {
    starts: [{ tag: "<|tool_call>" }],
    head: ["call:", NAME],
    arguments: { kind: "braces", quote: '<|"|>' },
    tail: [gap(), "<tool_call|>"],
    again: [gap(), "<|tool_call>"],
  },
};

// The reasoning and tool-call syntax of DeepSeek's models.

import type { Family } from "../family.ts";
import { gap, NAME, thinkTags, usually } from "../syntax.ts";

// The bars are U+FF5C, and the low blocks U+2581.
const CALL_BEGIN = "<｜tool▁call▁begin｜>";
const CALL_END = "<｜tool▁call▁end｜>";
const SEPARATOR = "<｜tool▁sep｜>";

/**
 * DeepSeek V3.1.
 *
 *     <｜tool▁calls▁begin｜><｜tool▁call▁begin｜>f<｜tool▁sep｜>{...}<｜tool▁call▁end｜><｜tool▁calls▁end｜>
 */
export const deepseekV31: Family = {
  name: "deepseek-v3.1",
  signs: [CALL_BEGIN],
  toolCallParsers: ["deepseek_v31"],
  reasoningParsers: ["deepseek_v3"],
  ends: ["<｜end▁of▁sentence｜>"],
  thinkingSwitch: "thinking",
  thought: thinkTags("", "", ""),
  calls: {
    starts: [{ tag: "<｜tool▁calls▁begin｜>", rest: [gap(), CALL_BEGIN] }],
    head: [NAME, SEPARATOR, gap()],
    arguments: { kind: "json" },
    tail: [gap(), CALL_END],
    again: [gap(), CALL_BEGIN],
    end: [usually(gap(), "<｜tool▁calls▁end｜>")],
  },
};

/**
 * DeepSeek R1 and V3, where a call reads:
 *
 *     <｜tool▁call▁begin｜>function<｜tool▁sep｜>f\n```json\n{...}\n```<｜tool▁call▁end｜>
 */
export const deepseekR1: Family = {
  ...deepseekV31,
  name: "deepseek-r1",
  signs: [CALL_BEGIN, "```json"],
  toolCallParsers: ["deepseek_v3"],
  reasoningParsers: ["deepseek_r1"],
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: {
    ...deepseekV31.calls,
    head: ["function", SEPARATOR, NAME, gap("\n"), "```json", gap("\n")],
    tail: [gap("\n"), "```", gap(), CALL_END],
    again: [gap("\n"), CALL_BEGIN],
  },
};

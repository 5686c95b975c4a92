// The reasoning and tool-call syntax of MiniMax M2 and M3.

import type { Family } from "../family.ts";
import { gap, NAME, thinkTags, usually } from "../syntax.ts";

const INVOKE = '<invoke name="';

/**
 * MiniMax M2.
 *
 *     <minimax:tool_call>\n<invoke name="f">\n<parameter name="KEY">VALUE</parameter>\n</invoke>\n</minimax:tool_call>
 */
export const minimaxM2: Family = {
  name: "minimax-m2",
  signs: ["<minimax:tool_call>"],
  toolCallParsers: ["minimax_m2"],
  reasoningParsers: ["minimax_m2"],
  ends: ["[e~["],
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: {
    starts: [{ tag: "<minimax:tool_call>", rest: [gap("\n"), INVOKE] }],
    afterText: "\n",
    head: [NAME, '">', gap("\n")],
    arguments: {
      kind: "tagged",
      beforeKey: '<parameter name="',
      afterKey: ['">'],
      valueEnd: "</parameter>",
      afterValue: "\n",
    },
    tail: ["</invoke>"],
    again: [gap("\n"), INVOKE],
    end: [usually(gap("\n"), "</minimax:tool_call>")],
  },
};

const PREFIX = "]<]minimax[>[";

/**
 * MiniMax M3. One token, shown here as §, stands before every tag, and values nest as elements.
 *
 *     <mm:think>REASONING</mm:think>TEXT§<tool_call>\n§<invoke name="f">§<KEY>VALUE§</KEY>§</invoke>\n§</tool_call>
 */
export const minimaxM3: Family = {
  name: "minimax-m3",
  signs: [PREFIX],
  toolCallParsers: ["minimax_m3"],
  reasoningParsers: ["minimax_m3"],
  ends: ["[e~["],
  thinkingSwitch: "thinking_mode",
  thinkingValues: ["disabled", "enabled"],
  markers: [PREFIX],
  thought: { open: ["<mm:think>"], close: "</mm:think>", padding: ["", "", ""] },
  calls: {
    starts: [{ tag: `${PREFIX}<tool_call>`, rest: [gap("\n"), PREFIX + INVOKE] }],
    head: [NAME, '">', gap(), PREFIX],
    arguments: { kind: "elements", prefix: PREFIX },
    tail: ["</invoke", ">"],
    again: [gap("\n"), PREFIX + INVOKE],
    end: [usually(gap("\n"), `${PREFIX}</tool_call>`)],
  },
};

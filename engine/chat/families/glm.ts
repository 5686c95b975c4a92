// The reasoning and tool-call syntax of GLM.

import type { Family } from "../family.ts";
import { gap, NAME, thinkTags } from "../syntax.ts";

/**
 * GLM-4.7 has no whitespace between its tags, and 4.5 and 4.6 have a newline.
 *
 *     <think>REASONING</think>TEXT<tool_call>f<arg_key>KEY</arg_key><arg_value>VALUE</arg_value></tool_call>
 */
function glm(space: string): Omit<Family, "name" | "signs" | "toolCallParsers"> {
  return {
    reasoningParsers: ["glm45", "glm47", "ling3", "poolside_v1"],
    // No marker ends a turn: the model writes the next speaker's.
    ends: ["<|user|>", "<|observation|>"],
    thought: thinkTags("", "", space),
    calls: {
      starts: [{ tag: "<tool_call>" }],
      afterText: space,
      head: [NAME, gap(space)],
      arguments: {
        kind: "tagged",
        beforeKey: "<arg_key>",
        afterKey: ["</arg_key>", gap(space), "<arg_value>"],
        valueEnd: "</arg_value>",
        afterValue: space,
      },
      tail: ["</tool_call>"],
      again: [gap(space), "<tool_call>"],
    },
  };
}

export const glm45: Family = {
  ...glm("\n"),
  name: "glm-4.5",
  signs: ["<tool_call>", "</arg_key>\n<arg_value>"],
  toolCallParsers: ["glm45", "ling3", "poolside_v1"],
};

export const glm47: Family = {
  ...glm(""),
  name: "glm-4.7",
  signs: ["<tool_call>", "<arg_key>"],
  toolCallParsers: ["glm47", "ling3", "poolside_v1"],
};

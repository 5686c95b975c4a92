// The reasoning and tool-call syntax of Hunyuan's Hy3.

import type { Family } from "../family.ts";
import { gap, NAME, usually } from "../syntax.ts";

const SUFFIX = ":opensource";
const tag = (name: string): string => `<${name}${SUFFIX}>`;

/**
 * Hy3. Every tag's name ends in a suffix, which is left out here.
 *
 *     <tool_calls>\n<tool_call>f<tool_sep>\n<arg_key>KEY</arg_key>\n<arg_value>VALUE</arg_value>\n</tool_call>\n</tool_calls>
 */
export const hy3: Family = {
  name: "hy3",
  signs: [SUFFIX, "<tool_sep"],
  // vLLM's name also covers models with other suffixes, so the template decides.
  toolCallParsers: [],
  ends: [`<｜hy_eos${SUFFIX}｜>`],
  thought: { open: [tag("think")], close: tag("/think"), padding: ["", "", ""] },
  calls: {
    starts: [{ tag: tag("tool_calls"), rest: [gap("\n"), tag("tool_call")] }],
    head: [NAME, tag("tool_sep"), gap("\n")],
    arguments: {
      kind: "tagged",
      beforeKey: tag("arg_key"),
      afterKey: [tag("/arg_key"), gap("\n"), tag("arg_value")],
      valueEnd: tag("/arg_value"),
      afterValue: "\n",
    },
    tail: [tag("/tool_call")],
    again: [gap("\n"), tag("tool_call")],
    end: [usually(gap("\n"), tag("/tool_calls"))],
  },
};

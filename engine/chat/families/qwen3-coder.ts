// The reasoning and tool-call syntax of the Qwen models that write calls in XML.

import type { Family } from "../family.ts";
import { either, gap, NAME, thinkTags, usually } from "../syntax.ts";

/**
 * Qwen3-Coder, and Qwen3.5 and later.
 *
 *     <tool_call>\n<function=f>\n<parameter=KEY>\nVALUE\n</parameter>\n</function>\n</tool_call>
 */
export const qwen3Coder: Family = {
  name: "qwen3-coder",
  signs: ["<tool_call>", "<function=", "<parameter="],
  toolCallParsers: ["qwen3_coder", "qwen3_xml", "step3p5"],
  ends: ["<|im_end|>"],
  waived: /No user query/,
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: {
    // Coder sometimes leaves out `<tool_call>`.
    starts: [
      { tag: "<tool_call>", rest: [gap("\n"), "<function="] },
      { tag: "<function=", ownLine: true },
    ],
    afterText: "\n\n",
    head: [NAME, ">", gap("\n")],
    arguments: {
      kind: "tagged",
      beforeKey: "<parameter=",
      afterKey: [">"],
      valueEnd: "</parameter>",
      padded: true,
      afterValue: "\n",
    },
    tail: [either(["</function>", usually(gap("\n"), "</tool_call>")], ["</tool_call>"])],
    again: [gap("\n"), usually("<tool_call>", gap("\n")), "<function="],
  },
};

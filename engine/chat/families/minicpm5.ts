// The reasoning and tool-call syntax of MiniCPM5.

import type { Family } from "../family.ts";
import { gap, NAME, thinkTags } from "../syntax.ts";

const FUNCTION = '<function name="';

/**
 * MiniCPM5. A value that has markup or a line break in it is wrapped as CDATA.
 *
 *     <function name="f"><param name="KEY">VALUE</param></function>
 */
export const miniCpm5: Family = {
  name: "minicpm5",
  signs: [FUNCTION, '<param name="'],
  toolCallParsers: ["minicpm5"],
  ends: ["<|im_end|>"],
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: {
    starts: [{ tag: FUNCTION, ownLine: true }],
    afterText: "\n",
    head: [NAME, '">', gap()],
    arguments: {
      kind: "tagged",
      beforeKey: '<param name="',
      afterKey: ['">'],
      valueEnd: "</param>",
      afterValue: "",
      wrapper: ["<![CDATA[", "]]>"],
    },
    tail: ["</function>"],
    again: [gap("\n"), FUNCTION],
  },
};

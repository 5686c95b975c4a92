// The syntax for a model whose template belongs to no known family.

import type { Family } from "../family.ts";
import { gap, QUOTED_NAME, thinkTags, usually } from "../syntax.ts";

/**
 * For a template that knows no tools, or spells them in a way that no family does. The system message teaches this
 * syntax, and the grammar holds the model to it.
 *
 *     <tool_call>\n{"name": "f", "arguments": {...}}\n</tool_call>
 */
export const generic: Family = {
  name: "generic",
  signs: [],
  toolCallParsers: [],
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: {
    starts: [{ tag: "<tool_call>" }],
    afterText: "\n",
    head: [gap("\n"), "{", gap(), '"name":', gap(" "), QUOTED_NAME, ",", gap(" "), '"arguments":', gap(" ")],
    arguments: { kind: "json" },
    tail: ["}", usually(gap("\n"), "</tool_call>")],
    again: [gap("\n"), "<tool_call>"],
  },
};

// The reasoning and tool-call syntax of Seed-OSS.

import type { Family } from "../family.ts";
import { either, gap, NAME, usually } from "../syntax.ts";

const [OPEN, CLOSE] = ["<seed:tool_call>", "</seed:tool_call>"];

/**
 * Seed-OSS. Its template prints lists and dictionaries as Python does.
 *
 *     <seed:think>REASONING</seed:think>TEXT
 *     <seed:tool_call>\n<function=f>\n<parameter=KEY>VALUE</parameter>\n</function>\n</seed:tool_call>
 */
export const seedOss: Family = {
  name: "seed-oss",
  signs: [OPEN],
  toolCallParsers: ["seed_oss"],
  reasoningParsers: ["seed_oss"],
  ends: ["<seed:eos>"],
  thought: { open: ["<seed:think>"], close: "</seed:think>", padding: ["", "", "\n"] },
  calls: {
    starts: [{ tag: OPEN, rest: [gap("\n"), "<function="] }],
    afterText: "\n\n",
    head: [NAME, ">", gap("\n")],
    arguments: {
      kind: "tagged",
      beforeKey: "<parameter=",
      afterKey: [">"],
      valueEnd: "</parameter>",
      afterValue: "\n",
    },
    tail: [either(["</function>", usually(gap("\n"), CLOSE)], [CLOSE])],
    again: [gap("\n"), usually(OPEN, gap("\n")), "<function="],
  },
};

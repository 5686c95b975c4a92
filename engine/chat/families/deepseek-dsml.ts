// The reasoning and tool-call syntax of DeepSeek V3.2 and V4.

import type { Family } from "../family.ts";
import { either, gap, NAME, thinkTags, usually } from "../syntax.ts";

// The bars are U+FF5C.
const DSML = "｜DSML｜";
const INVOKE = `<${DSML}invoke name="`;

/**
 * The two differ in the name of the outer element.
 *
 *     <｜DSML｜tool_calls>\n<｜DSML｜invoke name="f">\n
 *     <｜DSML｜parameter name="KEY" string="true">VALUE</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>
 */
function dsml(outer: string): Omit<Family, "name" | "toolCallParsers"> {
  return {
    signs: [DSML, `${outer}>`],
    ends: ["<｜end▁of▁sentence｜>"],
    thinkingSwitch: "thinking",
    markers: [DSML],
    thought: thinkTags("", "", ""),
    calls: {
      starts: [{ tag: `<${DSML}${outer}>`, rest: [gap("\n"), INVOKE] }],
      afterText: "\n\n",
      head: [NAME, '">', gap("\n")],
      arguments: {
        kind: "tagged",
        beforeKey: `<${DSML}parameter name="`,
        afterKey: ['"', usually(" string=", either(['"true"'], ['"false"'])), ">"],
        stringSign: '"true"',
        valueEnd: `</${DSML}parameter>`,
        afterValue: "\n",
      },
      tail: [`</${DSML}invoke>`],
      again: [gap("\n"), INVOKE],
      end: [usually(gap("\n"), `</${DSML}${outer}>`)],
    },
  };
}

export const deepseekV32: Family = {
  ...dsml("function_calls"),
  name: "deepseek-v3.2",
  toolCallParsers: ["deepseek_v32"],
};

export const deepseekV4: Family = {
  ...dsml("tool_calls"),
  name: "deepseek-v4",
  toolCallParsers: ["deepseek_v4"],
  reasoningParsers: ["deepseek_v4"],
};

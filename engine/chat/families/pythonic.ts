// The families that write calls as a Python list.

import type { Family } from "../family.ts";
import { type CallSyntax, gap, NAME, rarely, thinkTags, usually } from "../syntax.ts";
import { comma } from "./json-calls.ts";

const list: Omit<CallSyntax, "starts"> = { head: [NAME, "("], arguments: { kind: "python" }, tail: [], again: comma };

/**
 * Llama 3.2 and 4, ToolACE and Gemma 3, under templates that ask for this. A call is the whole message.
 *
 *     [f(key="text", n=3), g()]
 */
export const pythonic: Family = {
  name: "pythonic",
  signs: ["[func_name1("],
  toolCallParsers: ["pythonic", "llama4_pythonic"],
  ends: ["<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|eom|>"],
  // These templates leave strings unquoted, quote numbers, or drop the commas.
  miswritesCalls: true,
  hasToolRole: true,
  calls: {
    ...list,
    starts: ["<|python_start|>", "<|python_tag|>"].map((tag) => ({ tag, rest: [gap(), "[", gap()] })),
    bare: ["[", gap()],
    end: [usually(gap(), "]"), rarely("<|python_end|>")],
  },
};

/**
 * LFM2 and LFM2.5.
 *
 *     <|tool_call_start|>[f(key='text', n=3)]<|tool_call_end|>
 */
export const lfm2: Family = {
  name: "lfm2",
  signs: ["List of tools: ", "<|im_start|>"],
  toolCallParsers: ["lfm2"],
  ends: ["<|im_end|>"],
  hasToolRole: true,
  thought: thinkTags("", "", ""),
  calls: {
    ...list,
    starts: [{ tag: "<|tool_call_start|>", rest: [gap(), "[", gap()] }],
    end: [usually(gap(), "]"), usually(gap(), "<|tool_call_end|>")],
  },
};

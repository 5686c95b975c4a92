// The families that write each call as a JSON object behind a tag of their own.

import type { Family } from "../family.ts";
import { gap, NAME, thinkTags, usually } from "../syntax.ts";
import { jsonCall } from "./json-calls.ts";

/** Functionary 3.1: `<function=f>{...}</function>`. */
export const functionary: Family = {
  name: "functionary-3.1",
  signs: ["<|start_header_id|>", "<function=", "</function>"],
  toolCallParsers: [],
  ends: ["<|eot_id|>", "<|eom_id|>"],
  calls: {
    starts: [{ tag: "<function=", ownLine: true }],
    afterText: "\n",
    head: [NAME, ">", gap()],
    arguments: { kind: "json" },
    tail: [usually(gap(), "</function>")],
    again: [gap(), "<function="],
  },
};

/** GigaChat 3.1, which makes one call a turn. */
export const gigaChat: Family = {
  name: "gigachat-3.1",
  signs: ["<|role_sep|>", "<|function_call|>"],
  toolCallParsers: [],
  ends: ["<|message_sep|>"],
  calls: { ...jsonCall, starts: [{ tag: "<|function_call|>", rest: [gap()] }] },
};

/** Granite 20B for function calling. */
export const granite20b: Family = {
  name: "granite-20b",
  signs: ["<function_call>", "<function_response>"],
  toolCallParsers: ["granite-20b-fc"],
  calls: {
    ...jsonCall,
    starts: [{ tag: "<function_call>", rest: [gap(" ")] }],
    again: [gap("\n"), "<function_call>", gap(" ")],
  },
};

/** InternLM2 and 2.5. */
export const internLm: Family = {
  name: "internlm2",
  signs: ["<|action_start|>", "<|plugin|>"],
  toolCallParsers: ["internlm"],
  ends: ["<|im_end|>"],
  calls: {
    ...jsonCall,
    starts: [{ tag: "<|action_start|>", rest: [gap(), "<|plugin|>", gap("\n")] }],
    tail: [...jsonCall.tail, usually(gap(), "<|action_end|>")],
    again: [gap(), "<|action_start|>", gap(), "<|plugin|>", gap("\n")],
  },
};

/** MiniMax M1, with one object on each line. */
export const minimaxM1: Family = {
  name: "minimax-m1",
  signs: ["<tool_calls>", "<beginning_of_sentence>"],
  toolCallParsers: [],
  ends: ["<end_of_sentence>"],
  thought: { ...thinkTags("\n", "\n", "\n\n"), optional: false },
  calls: {
    ...jsonCall,
    starts: [{ tag: "<tool_calls>", rest: [gap("\n")] }],
    again: [gap("\n")],
    end: [usually(gap("\n"), "</tool_calls>")],
  },
};

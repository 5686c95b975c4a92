// The families that write a turn's calls as one JSON list, and differ in little but the tags around it.

import type { Family } from "../family.ts";
import { either, gap, ID, jsonKey, QUOTED_NAME, thinkTags, usually } from "../syntax.ts";
import { comma, jsonList } from "./json-calls.ts";

/** Apertus, where the tool's name is the key: `<|tools_prefix|>[{"f": {...}}]<|tools_suffix|>`. */
export const apertus: Family = {
  name: "apertus",
  signs: ["<|tools_prefix|>"],
  toolCallParsers: ["apertus"],
  ends: ["<|assistant_end|>"],
  thought: { open: ["<|inner_prefix|>"], close: "<|inner_suffix|>", padding: ["", "", ""] },
  calls: {
    ...jsonList("<|tools_prefix|>", "<|tools_suffix|>"),
    head: ["{", gap(), QUOTED_NAME, gap(), ":", gap(" ")],
    tail: [gap(), "}"],
  },
};

/** Apriel 1.5 and 1.6, whose thought opens with a sentence. */
export const apriel: Family = {
  name: "apriel",
  signs: ["<tool_calls>", "[BEGIN FINAL RESPONSE]"],
  toolCallParsers: [],
  ends: ["<|end|>"],
  thought: { open: ["Here are my reasoning steps:"], close: "[BEGIN FINAL RESPONSE]", padding: ["\n", "\n", "\n"] },
  frame: { open: [], close: [usually("\n"), "[END FINAL RESPONSE]"] },
  calls: { ...jsonList("<tool_calls>", "</tool_calls>"), afterText: "\n" },
};

/**
 * Command R7B, Command A and later.
 *
 *     <|START_THINKING|>REASONING<|END_THINKING|><|START_RESPONSE|>TEXT<|END_RESPONSE|>
 *     <|START_ACTION|>[{"tool_call_id": "0", "tool_name": "f", "parameters": {...}}]<|END_ACTION|>
 */
export const command: Family = {
  name: "command",
  signs: ["<|START_ACTION|>"],
  toolCallParsers: ["cohere_command3", "cohere_command4"],
  reasoningParsers: ["cohere_command3", "cohere_command4"],
  ends: ["<|END_OF_TURN_TOKEN|>"],
  thinkingSwitch: "reasoning",
  thought: { open: ["<|START_THINKING|>"], close: "<|END_THINKING|>", padding: ["", "", ""] },
  frame: {
    open: [either(["<|START_RESPONSE|>"], ["<|START_TEXT|>"])],
    close: [either(["<|END_RESPONSE|>"], ["<|END_TEXT|>"])],
  },
  calls: {
    ...jsonList("<|START_ACTION|>"),
    starts: [{ tag: "<|START_ACTION|>", rest: [gap(), "[", gap("\n    ")] }],
    head: [
      "{",
      gap(),
      usually(...jsonKey("tool_call_id"), '"', ID, '"', ...comma),
      ...jsonKey("tool_name"),
      QUOTED_NAME,
      ...comma,
      ...jsonKey("parameters"),
    ],
    tail: [gap(), "}"],
    again: [gap(), ",", gap("\n    ")],
    end: [either(["\n]"], [gap(), "]"], []), usually(gap(), "<|END_ACTION|>")],
  },
};

/** Granite 3.0 to 3.3. */
export const granite3: Family = {
  name: "granite-3",
  signs: ["<|start_of_role|>", "<|tool_call|>"],
  toolCallParsers: ["granite"],
  ends: ["<|end_of_text|>"],
  thinkingSwitch: "thinking",
  hasToolRole: true,
  thought: thinkTags("", "", ""),
  frame: { open: ["<response>"], close: ["</response>"] },
  calls: jsonList("<|tool_call|>"),
};

/** Hunyuan A13B. */
export const hunyuan: Family = {
  name: "hunyuan",
  signs: ["<tool_calls>[", "<|extra_0|>"],
  toolCallParsers: ["hunyuan_a13b"],
  reasoningParsers: ["hunyuan_a13b"],
  ends: ["<|eos|>"],
  thought: thinkTags("\n", "\n", "\n"),
  frame: { open: ["<answer>", usually("\n")], close: [usually("\n"), "</answer>"] },
  calls: jsonList("<tool_calls>", "</tool_calls>"),
};

/** Nemotron Nano v2. */
export const nemotron2: Family = {
  name: "nemotron-2",
  signs: ["<TOOLCALL>"],
  toolCallParsers: [],
  ends: ["<SPECIAL_12>"],
  thought: thinkTags("\n", "\n", "\n\n"),
  calls: { ...jsonList("<TOOLCALL>", "</TOOLCALL>"), afterText: "\n" },
};

/** Phi-4-mini, whose opener is a plain word. */
export const phi4Mini: Family = {
  name: "phi-4-mini",
  signs: ["functools[", "<|assistant|>"],
  toolCallParsers: ["phi4_mini_json"],
  ends: ["<|end|>"],
  // Its template asks for this syntax, and writes past calls in another.
  miswritesCalls: true,
  hasToolRole: true,
  calls: jsonList("functools"),
};

/** xLAM, where the list is the whole message. */
export const xlam: Family = {
  name: "xlam",
  signs: ["make calls in a single JSON array"],
  toolCallParsers: ["xlam"],
  calls: { ...jsonList(""), starts: [], bare: ["[", gap()] },
};

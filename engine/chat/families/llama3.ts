// The tool-call syntax of Llama 3 and 4 in JSON.

import type { Family } from "../family.ts";
import { either, gap, jsonKey, QUOTED_NAME, rarely } from "../syntax.ts";
import { comma } from "./json-calls.ts";

/**
 * Llama 3.1 to 3.3. A call is the whole message, and any other JSON is an answer.
 *
 *     {"name": "f", "parameters": {...}}
 */
export const llama3: Family = {
  name: "llama3",
  signs: ["<|start_header_id|>", "ipython", '"parameters"'],
  toolCallParsers: ["llama3_json", "llama4_json"],
  ends: ["<|eot_id|>", "<|eom_id|>"],
  waived: /no first user message/,
  calls: {
    starts: [{ tag: "<|python_tag|>", rest: [gap()] }],
    bare: [],
    head: [
      "{",
      gap(),
      rarely(...jsonKey("type"), '"function"', ...comma),
      ...jsonKey("name"),
      QUOTED_NAME,
      ...comma,
      either(jsonKey("parameters"), jsonKey("arguments")),
    ],
    arguments: { kind: "json" },
    tail: [gap(), "}"],
    again: [gap(), ";", gap(" ")],
  },
};

/** Llama 4, under a template that asks for JSON. Nothing need separate its calls. */
export const llama4: Family = {
  ...llama3,
  name: "llama4",
  signs: ["<|header_start|>", "ipython", '"parameters"'],
  toolCallParsers: ["llama4_json", "llama3_json"],
  ends: ["<|eot|>", "<|eom|>"],
  calls: {
    ...llama3.calls,
    starts: [{ tag: "<|python_start|>", rest: [gap()] }],
    again: [gap(), rarely(";", gap())],
    end: [rarely("<|python_end|>")],
  },
};

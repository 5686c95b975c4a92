// The tool-call syntax of Llama 3.

import type { Family } from "../family.ts";
import { either, gap, jsonKey, QUOTED_NAME, rarely } from "../syntax.ts";

const comma = [gap(), ",", gap(" ")];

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

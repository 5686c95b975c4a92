// The reasoning and tool-call syntax of Mistral's models.

import type { Family } from "../family.ts";
import { gap, ID, NAME, rarely } from "../syntax.ts";
import { jsonList } from "./json-calls.ts";

/**
 * Mistral's tokenizer versions 11 and later. Only version 11 writes an id.
 *
 *     [THINK]REASONING[/THINK]TEXT[TOOL_CALLS]f[CALL_ID]a1b2c3d4e[ARGS]{...}
 */
export const mistral: Family = {
  name: "mistral",
  signs: ["[TOOL_CALLS]", "[ARGS]"],
  toolCallParsers: ["mistral"],
  reasoningParsers: ["mistral"],
  callId: (id, _, index) => (/^[a-zA-Z0-9]{9}$/.test(id) ? id : `call${index.toString(36).padStart(5, "0")}`),
  waived: /Assistant message must have/,
  thought: { open: ["[THINK]"], close: "[/THINK]", padding: ["", "", ""], optional: true },
  calls: {
    starts: [{ tag: "[TOOL_CALLS]" }],
    head: [NAME, rarely("[CALL_ID]", ID), "[ARGS]", gap()],
    arguments: { kind: "json" },
    tail: [],
    again: [gap(), "[TOOL_CALLS]"],
  },
};

/**
 * Versions 3 to 7, such as Mistral Nemo.
 *
 *     [TOOL_CALLS][{"name": "f", "arguments": {...}, "id": "a1b2c3d4e"}]
 */
export const mistralNemo: Family = {
  ...mistral,
  name: "mistral-nemo",
  signs: ["[TOOL_CALLS]"],
  calls: jsonList("[TOOL_CALLS]"),
};

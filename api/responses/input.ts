// Reads the input items of a Responses request into neutral messages.

import * as z from "zod";
import { isObject } from "../../common/json.ts";
import type { Message } from "../../engine/chat/request.ts";
import { Content, joinParts, plainText, resultText } from "../common/content.ts";
import { list, optional } from "../common/fields.ts";
import { unsealThought } from "../common/sealed-thought.ts";
import { assistant } from "../common/turns.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import type { Toolbox } from "./tools.ts";

const texts = optional(list(z.object({ text: z.string() }), LIMITS.parts));
const call = { call_id: z.string(), name: z.string(), namespace: optional(z.string()) };

const Item = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message").optional(),
    role: z.enum(["system", "developer", "user", "assistant"]),
    content: Content,
  }),
  z.object({ type: z.literal("reasoning"), content: texts, summary: texts, encrypted_content: optional(z.string()) }),
  z.object({ type: z.literal("function_call"), ...call, arguments: optional(z.string()) }),
  z.object({ type: z.literal("custom_tool_call"), ...call, input: z.string() }),
  z.object({
    type: z.enum(["function_call_output", "custom_tool_call_output"]),
    call_id: z.string(),
    output: optional(Content),
  }),
  z.object({ type: z.literal("item_reference"), id: z.string() }),
]);
export type InputItem = z.output<typeof Item>;

/** A message and a reference may both leave out their type. */
function withType(item: unknown): unknown {
  if (!isObject(item) || item.type) return item;
  return { ...item, type: item.role === undefined && item.id !== undefined ? "item_reference" : "message" };
}

export const Input = z.union([
  z.string(),
  list(z.preprocess(withType, Item).meta({ id: "ResponsesInputItem" }), LIMITS.messages),
]);

interface Sources {
  readonly toolbox: Toolbox;
  /** Finds an output item of a stored response. */
  find(id: string): InputItem | undefined;
}

/** One message an item: the caller merges those of one turn. */
export function messageOf(item: InputItem, path: Path, sources: Sources): Message {
  switch (item.type) {
    case undefined:
    case "message": {
      const text = plainText(item.content, [...path, "content"]);
      return item.role === "assistant" ? assistant({ text }) : { role: item.role, text };
    }
    case "reasoning": {
      const read = (parts: typeof item.content = []): string => joinParts(parts.map((part) => part.text));
      return assistant({
        reasoning: read(item.content) || unsealThought(item.encrypted_content) || read(item.summary),
      });
    }
    case "function_call":
    case "custom_tool_call": {
      const text = item.type === "function_call" ? (item.arguments ?? "") : JSON.stringify({ input: item.input });
      return assistant({ calls: [{ id: item.call_id, name: sources.toolbox.flatName(item), arguments: text }] });
    }
    case "function_call_output":
    case "custom_tool_call_output":
      return { role: "tool", callId: item.call_id, text: resultText(item.output) };
    case "item_reference": {
      const found = sources.find(item.id);
      if (found) return messageOf(found, path, sources);
      throw invalid([...path, "id"], `No stored item has the id ${quoted(item.id)}. Send the item itself.`);
    }
  }
}

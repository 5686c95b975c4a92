// Reads Anthropic's messages and content blocks into neutral messages.

import * as z from "zod";
import { stringifyExact } from "../../common/exact-json.ts";
import type { Message } from "../../engine/chat/request.ts";
import { Content, joinParts, resultText, unreadable } from "../common/content.ts";
import { jsonObject, list, optional, tagged } from "../common/fields.ts";
import { unsealThought } from "../common/sealed-thought.ts";
import { assistant } from "../common/turns.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";

const InputBlock = tagged([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("thinking"), thinking: z.string(), signature: optional(z.string()) }),
  z.object({ type: z.literal("redacted_thinking") }),
  z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: jsonObject }),
  z.object({
    type: z.literal("tool_result"),
    tool_use_id: z.string(),
    content: optional(Content),
    is_error: optional(z.boolean()),
  }),
]).meta({ id: "AnthropicInputBlock" });
type InputBlock = z.output<typeof InputBlock>;

export const InputMessage = z.object({
  role: z.enum(["user", "assistant", "system"]),
  content: z.union([z.string(), list(InputBlock, LIMITS.parts)]),
});

function misplaced(block: InputBlock, role: string, path: Path): Error {
  if (block.type === "other") return unreadable(block.sentType, path);
  return invalid(path, `A ${block.type} block cannot be in a message with the role ${role}.`);
}

function assistantPart(block: InputBlock, path: Path): Message {
  switch (block.type) {
    case "text":
      return assistant({ text: block.text });
    case "thinking":
      return assistant({ reasoning: block.thinking || unsealThought(block.signature) });
    case "redacted_thinking":
      return assistant({});
    case "tool_use":
      return assistant({ calls: [{ id: block.id, name: block.name, arguments: stringifyExact(block.input) }] });
    default:
      throw misplaced(block, "assistant", path);
  }
}

/** An assistant message gives one message a block, which the caller merges. A user's gives results, then text. */
export function messagesOf({ role, content }: z.output<typeof InputMessage>, index: number): Message[] {
  const blocks: InputBlock[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const pathOf = (place: number): Path => ["messages", index, "content", place];
  if (role === "assistant") return blocks.map((block, place) => assistantPart(block, pathOf(place)));

  const results: Message[] = [];
  const texts: string[] = [];
  blocks.forEach((block, place) => {
    if (block.type === "text") texts.push(block.text);
    else if (block.type === "tool_result") {
      // No template has a flag for a failure, so the text must say it.
      const text = (block.is_error ? "Error: " : "") + resultText(block.content);
      results.push({ role: "tool", callId: block.tool_use_id, text });
    } else throw misplaced(block, role, pathOf(place));
  });
  const text = joinParts(texts);
  return text === "" && results.length > 0 ? results : [...results, { role, text }];
}

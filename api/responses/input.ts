// The input items of a Responses request, and the neutral message that each stands for.

import * as z from "zod";
import { stringifyExact } from "../../common/exact-json.ts";
import { isObject } from "../../common/json.ts";
import type { Message } from "../../engine/chat/request.ts";
import { imageNote } from "../../engine/inputs/media/content.ts";
import { Content, contentOf, joinParts, plainText, resultPieces, type Sight, turnPieces } from "../common/content.ts";
import { jsonObject, list, optional } from "../common/fields.ts";
import { isImageType } from "../common/image-fields.ts";
import { unsealThought } from "../common/sealed-thought.ts";
import { assistant } from "../common/turns.ts";
import type { Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { SEARCH, type Toolbox } from "./toolbox.ts";
import { ToolEntry } from "./tools.ts";

/** Fields that only the list of input items repeats, so a value that makes no sense is dropped. */
const listed = {
  id: z.string().min(1).optional().catch(undefined),
  status: z.enum(["in_progress", "completed", "incomplete"]).optional().catch(undefined),
};
const texts = optional(list(z.object({ text: z.string() }), LIMITS.parts));
const call = { ...listed, call_id: z.string(), name: z.string(), namespace: optional(z.string()) };
const search = { ...listed, call_id: optional(z.string()), execution: optional(z.enum(["client", "server"])) };
const tools = optional(list(ToolEntry, LIMITS.tools));

const AgentPart = z.object({ type: z.string(), text: z.string().nullish(), encrypted_content: z.string().nullish() });

const Item = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("message").optional(),
    ...listed,
    role: z.enum(["system", "developer", "user", "assistant"]),
    content: Content,
  }),
  z.object({
    type: z.literal("agent_message"),
    ...listed,
    author: z.string(),
    recipient: z.string(),
    content: list(AgentPart, LIMITS.parts),
  }),
  z.object({
    type: z.literal("reasoning"),
    ...listed,
    content: texts,
    summary: texts,
    encrypted_content: optional(z.string()),
  }),
  z.object({ type: z.literal("function_call"), ...call, arguments: optional(z.string()) }),
  z.object({ type: z.literal("custom_tool_call"), ...call, input: z.string() }),
  z.object({
    type: z.enum(["function_call_output", "custom_tool_call_output"]),
    ...listed,
    call_id: optional(z.string()),
    output: optional(Content),
  }),
  z.object({ type: z.literal("tool_search_call"), ...search, arguments: optional(jsonObject) }),
  z.object({ type: z.literal("tool_search_output"), ...search, tools }),
  z.object({ type: z.literal("additional_tools"), ...listed, tools }),
  z.object({ type: z.literal("item_reference"), id: z.string() }),
]);
/** An item itself, and not a reference to one. */
export type InputItem = Exclude<z.output<typeof Item>, { type: "item_reference" }>;

/** A message and a reference may both leave out their type. */
function withType(item: unknown): unknown {
  if (!isObject(item) || item.type) return item;
  return { ...item, type: item.role === undefined && item.id !== undefined ? "item_reference" : "message" };
}

export const Input = z.union([
  z.string(),
  list(z.preprocess(withType, Item).meta({ id: "ResponsesInputItem" }), LIMITS.messages),
]);

/** A Fernet token, the form in which OpenAI's servers seal content. */
const SEALED = /^gAAAAA[\w-]{90,}={0,2}$/;

/**
 * Codex takes the message that a model wrote for another agent to be encrypted by the server, and passes it on as
 * `encrypted_content`. This server encrypts nothing, so that is the text itself.
 */
export function agentText(parts: readonly z.output<typeof AgentPart>[], sight: Sight): string {
  const readable = parts.map((part) => {
    if (sight.readsImages && isImageType(part.type))
      return { type: "text", text: imageNote("An agent's message holds only text.") };
    const text = part.text ?? part.encrypted_content;
    return typeof text === "string" && (part.text || !SEALED.test(text)) ? { type: "text", text } : part;
  });
  return contentOf(resultPieces(readable, [], sight)).text;
}

/** At most one message an item: the caller merges those of one turn. */
export function messageOf(item: InputItem, path: Path, toolbox: Toolbox, sight: Sight): Message | undefined {
  switch (item.type) {
    case undefined:
    case "message": {
      const { role, content } = item;
      if (role === "assistant") return assistant({ text: plainText(content, [...path, "content"], sight) });
      return { role, ...contentOf(turnPieces(content, [...path, "content"], sight)) };
    }
    case "agent_message": {
      const heading = `Message from the agent ${JSON.stringify(item.author)} to ${JSON.stringify(item.recipient)}:`;
      return { role: "user", text: joinParts([heading, agentText(item.content, sight)]) };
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
      const name = toolbox.flatName({ name: item.name, namespace: item.namespace });
      return assistant({ calls: [{ id: item.call_id, name, arguments: text }] });
    }
    case "function_call_output":
    case "custom_tool_call_output": {
      const content = contentOf(resultPieces(item.output, [...path, "output"], sight));
      return { role: "tool", callId: item.call_id ?? "", ...content };
    }
    case "tool_search_call": {
      const text = stringifyExact(item.arguments ?? {});
      return assistant({ calls: [{ id: item.call_id ?? "", name: toolbox.flatName(SEARCH), arguments: text }] });
    }
    case "tool_search_output": {
      const found = toolbox.flatNames(item.tools ?? []).map((name) => JSON.stringify(name));
      const text = found.length > 0 ? `These tools are now available: ${found.join(", ")}.` : "No tools were found.";
      return { role: "tool", callId: item.call_id ?? "", text };
    }
    case "additional_tools":
      return undefined;
  }
}

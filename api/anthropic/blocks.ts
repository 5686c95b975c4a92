// Reads Anthropic's messages and content blocks into neutral messages.

import * as z from "zod";
import { stringifyExact } from "../../common/exact-json.ts";
import type { Message } from "../../engine/chat/request.ts";
import { joinParts, plainText, resultText, unreadable } from "../common/content.ts";
import { jsonObject, list, optional, tagged } from "../common/fields.ts";
import { unsealThought } from "../common/sealed-thought.ts";
import { assistant } from "../common/turns.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { DocumentBlock, documentText, SearchResultBlock, searchResultText } from "./documents.ts";
import { ToolEntry, type ToolList } from "./tools.ts";

/** An agent replays a result for ever, so a block of any other shape is not refused: it is text, or becomes a note. */
const ResultBlock = z.union([
  DocumentBlock,
  SearchResultBlock,
  z.object({ type: z.literal("tool_reference"), tool_name: z.string() }),
  z
    .object({ type: z.string(), text: z.string().nullish(), refusal: z.string().nullish() })
    .transform((part) => ({ type: "other" as const, part })),
]);

const ToolResult = z.object({
  type: z.literal("tool_result"),
  tool_use_id: z.string(),
  content: optional(z.union([z.string(), list(ResultBlock, LIMITS.parts)])),
  is_error: optional(z.boolean()),
  status: optional(z.string()),
});

const ToolReference = z.object({ type: z.literal("tool_reference"), name: z.string() });
const ToolDefinition = z.object({ type: z.literal("tool_definition"), definition: ToolEntry });

const InputBlock = tagged([
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("thinking"), thinking: z.string(), signature: optional(z.string()) }),
  z.object({ type: z.literal("redacted_thinking") }),
  z.object({ type: z.literal("tool_use"), id: z.string(), name: z.string(), input: jsonObject }),
  ToolResult,
  DocumentBlock,
  SearchResultBlock,
  z.object({ type: z.literal("tool_addition"), tool: z.discriminatedUnion("type", [ToolReference, ToolDefinition]) }),
  z.object({ type: z.literal("tool_removal"), tool: ToolReference }),
]).meta({ id: "AnthropicInputBlock" });
type InputBlock = z.output<typeof InputBlock>;

export const Effort = z.enum(["low", "medium", "high", "xhigh", "max"]);
const Blocks = z.union([z.string(), list(InputBlock, LIMITS.parts)]);

export const InputMessage = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["user", "assistant"]), content: Blocks }),
  z.object({
    role: z.literal("system"),
    content: optional(Blocks),
    clear_at: optional(z.enum(["never", "next_user_message"])),
    output_config: optional(z.object({ effort: optional(Effort) })),
  }),
]);
type InputMessage = z.output<typeof InputMessage>;

function misplaced(block: InputBlock, role: string, path: Path): Error {
  if (block.type === "other") return unreadable(block.sentType, path);
  return invalid(path, `A ${block.type} block cannot be in a message with the role ${role}.`);
}

function assistantPart(block: InputBlock, path: Path, tools: ToolList): Message {
  switch (block.type) {
    case "text":
      return assistant({ text: block.text });
    case "thinking":
      return assistant({ reasoning: block.thinking || unsealThought(block.signature) });
    case "redacted_thinking":
      return assistant({});
    case "tool_use":
      // The client may have trimmed away the search that loaded this tool.
      tools.load(block.name);
      return assistant({ calls: [{ id: block.id, name: block.name, arguments: stringifyExact(block.input) }] });
    default:
      throw misplaced(block, "assistant", path);
  }
}

/** Offers a tool, and gives the words that tell the model so. */
const announce = (name: string, tools: ToolList): string =>
  `The tool ${JSON.stringify(name)} is ${tools.load(name) ? "now" : "not"} available.`;

function resultBlockText(block: z.output<typeof ResultBlock>, tools: ToolList): string {
  switch (block.type) {
    case "document":
      return documentText(block, [], resultText);
    case "search_result":
      return searchResultText(block, [], resultText);
    case "tool_reference":
      return announce(block.tool_name, tools);
    case "other":
      return resultText([block.part]);
  }
}

function resultOf(result: z.output<typeof ToolResult>, tools: ToolList): Message {
  const { content = "" } = result;
  const text = typeof content === "string" ? content : joinParts(content.map((block) => resultBlockText(block, tools)));
  // No template has a flag for a failure, so the text must say it.
  const failed = result.is_error || result.status === "failed";
  return { role: "tool", callId: result.tool_use_id, text: failed ? `Error: ${text}` : text };
}

/** The text of a block in a user's or a system message. */
function blockText(block: InputBlock, role: string, path: Path, tools: ToolList): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "document":
      if (block.source.type !== "other") return documentText(block, path, plainText);
      throw invalid([...path, "source"], 'This server reads only text. Send a source of type "text" or "content".');
    case "search_result":
      return searchResultText(block, path, plainText);
    case "tool_addition": {
      if (block.tool.type === "tool_reference") return announce(block.tool.name, tools);
      const { definition } = block.tool;
      tools.define(definition, [...path, "tool", "definition"]);
      return definition.name === undefined ? "" : announce(definition.name, tools);
    }
    case "tool_removal":
      tools.remove(block.tool.name);
      return `The tool ${JSON.stringify(block.tool.name)} is no longer available.`;
    default:
      throw misplaced(block, role, path);
  }
}

/** An assistant message gives one message a block, which the caller merges. A user's gives results, then text. */
function messagesOf({ role, content = [] }: InputMessage, index: number, tools: ToolList): Message[] {
  const blocks: InputBlock[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const pathOf = (place: number): Path => ["messages", index, "content", place];
  if (role === "assistant") return blocks.map((block, place) => assistantPart(block, pathOf(place), tools));

  const results: Message[] = [];
  const texts: string[] = [];
  blocks.forEach((block, place) => {
    if (block.type === "tool_result") results.push(resultOf(block, tools));
    else texts.push(blockText(block, role, pathOf(place), tools));
  });
  const text = joinParts(texts);
  return text === "" && (results.length > 0 || role === "system") ? results : [...results, { role, text }];
}

/** Reads the messages in order, and applies to `tools` the changes that they make. */
export function readMessages(messages: readonly InputMessage[], tools: ToolList): Message[] {
  const lastUser = messages.findLastIndex(({ role }) => role === "user");
  return messages.flatMap((message, index) => {
    const read = messagesOf(message, index, tools);
    const cleared = message.role === "system" && message.clear_at === "next_user_message" && index < lastUser;
    return cleared ? [] : read;
  });
}

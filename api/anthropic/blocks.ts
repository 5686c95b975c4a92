// Reads Anthropic's messages and content blocks into neutral messages.

import * as z from "zod";
import { stringifyExact } from "../../common/exact-json.ts";
import type { Message } from "../../engine/chat/request.ts";
import {
  contentOf,
  Part,
  type Piece,
  readsOnly,
  resultPiece,
  resultPieces,
  type Sight,
  turnPiece,
  turnPieces,
  unreadable,
} from "../common/content.ts";
import { jsonObject, list, optional, tagged } from "../common/fields.ts";
import { imageFields } from "../common/image-fields.ts";
import { unsealThought } from "../common/sealed-thought.ts";
import { assistant } from "../common/turns.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { DocumentBlock, documentPieces, SearchResultBlock, searchResultPieces } from "./documents.ts";
import { ToolEntry, type ToolList } from "./tools.ts";

/** An agent replays a result for ever, so a block of any other shape is not refused: it is read, or becomes a note. */
const ResultBlock = z.union([
  DocumentBlock,
  SearchResultBlock,
  z.object({ type: z.literal("tool_reference"), tool_name: z.string() }),
  Part.omit({ thinking: true }).transform((part) => ({ type: "other" as const, part })),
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
  z.object({ type: z.literal("image"), ...imageFields }),
  z.object({ type: z.literal("image_url"), ...imageFields }),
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

/** What reading a block needs, besides its place. */
interface Reading {
  readonly tools: ToolList;
  readonly sight: Sight;
}

function misplaced(block: InputBlock, role: string, path: Path, sight: Sight): Error {
  if (block.type === "other") return unreadable(block.sentType, path, sight);
  if (block.type === "image" || block.type === "image_url") return unreadable(block.type, path, sight);
  return invalid(path, `A ${block.type} block cannot be in a message with the role ${role}.`);
}

function assistantPart(block: InputBlock, path: Path, { tools, sight }: Reading): Message {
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
      throw misplaced(block, "assistant", path, sight);
  }
}

/** Offers a tool, and gives the words that tell the model so. */
const announce = (name: string, tools: ToolList): string =>
  `The tool ${JSON.stringify(name)} is ${tools.load(name) ? "now" : "not"} available.`;

function resultBlockPieces(
  block: z.output<typeof ResultBlock>,
  path: Path,
  { tools, sight }: Reading,
): Piece | Piece[] {
  switch (block.type) {
    case "document":
      return documentPieces(block, path, sight, resultPieces);
    case "search_result":
      return searchResultPieces(block, path, sight, resultPieces);
    case "tool_reference":
      return announce(block.tool_name, tools);
    case "other":
      return resultPiece(block.part, path, sight);
  }
}

function resultOf(result: z.output<typeof ToolResult>, path: Path, reading: Reading): Message {
  const { content = "" } = result;
  const pieces =
    typeof content === "string"
      ? [content]
      : content
          .flatMap((block, place) => resultBlockPieces(block, [...path, "content", place], reading))
          .filter((piece) => piece !== "");
  // No template has a flag for a failure, so the text must say it.
  if (result.is_error || result.status === "failed") {
    const [first] = pieces;
    if (typeof first === "string") pieces[0] = `Error: ${first}`;
    else pieces.unshift("Error: ");
  }
  return { role: "tool", callId: result.tool_use_id, ...contentOf(pieces) };
}

/** What the model reads of a block in a user's or a system message. */
function blockPieces(block: InputBlock, role: string, path: Path, { tools, sight }: Reading): Piece | Piece[] {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "image_url":
      return turnPiece(block, path, sight);
    case "document":
      if (block.source.type !== "other") return documentPieces(block, path, sight, turnPieces);
      throw invalid([...path, "source"], `${readsOnly(sight)}. Send a source of type "text" or "content".`);
    case "search_result":
      return searchResultPieces(block, path, sight, turnPieces);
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
      throw misplaced(block, role, path, sight);
  }
}

/** An assistant message gives one message a block, which the caller merges. A user's gives results, then text. */
function messagesOf({ role, content = [] }: InputMessage, index: number, reading: Reading): Message[] {
  const blocks: InputBlock[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  const pathOf = (place: number): Path => ["messages", index, "content", place];
  if (role === "assistant") return blocks.map((block, place) => assistantPart(block, pathOf(place), reading));

  const results: Message[] = [];
  const pieces: (Piece | Piece[])[] = [];
  blocks.forEach((block, place) => {
    if (block.type === "tool_result") results.push(resultOf(block, pathOf(place), reading));
    else pieces.push(blockPieces(block, role, pathOf(place), reading));
  });
  const own = contentOf(pieces.flat());
  const isEmpty = own.text === "" && !own.parts;
  return isEmpty && (results.length > 0 || role === "system") ? results : [...results, { role, ...own }];
}

/** Reads the messages in order, and applies to `tools` the changes that they make. */
export function readMessages(messages: readonly InputMessage[], tools: ToolList, sight: Sight): Message[] {
  const lastUser = messages.findLastIndex(({ role }) => role === "user");
  return messages.flatMap((message, index) => {
    const read = messagesOf(message, index, { tools, sight });
    const cleared = message.role === "system" && message.clear_at === "next_user_message" && index < lastUser;
    return cleared ? [] : read;
  });
}

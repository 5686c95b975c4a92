// Lists a stored response's input items, a page at a time.

import * as z from "zod";
import type { Content } from "../common/content.ts";
import { jsonObject, optional } from "../common/fields.ts";
import { invalid, quoted } from "../http/api-error.ts";
import { randomId } from "../http/stamps.ts";
import type { InputItem } from "./input.ts";
import { OutputItem, Status } from "./shapes.ts";
import { DETAILS, isStoredImage } from "./stored-images.ts";
import { ShownTool, shownTools } from "./tools.ts";

export type StoredItem = InputItem & { readonly id: string };

/** Pages are found by id, and clients leave ids out or give every item the same one. */
export function withUniqueIds(items: readonly InputItem[]): StoredItem[] {
  const taken = new Set<string>();
  return items.map((item) => {
    const id = item.id === undefined || taken.has(item.id) ? randomId("item_") : item.id;
    taken.add(id);
    return { ...item, id };
  });
}

export const PageQuery = z.object({
  limit: z.coerce.number().int().min(1).max(100).default(20),
  order: z.enum(["asc", "desc"]).default("desc"),
  after: optional(z.string()),
});

const common = { id: z.string(), status: Status };
const InputText = z.object({ type: z.literal("input_text"), text: z.string() });
const InputImage = z.object({ type: z.literal("input_image"), image_url: z.string(), detail: z.enum(DETAILS) });
const content = z.array(z.union([InputText, InputImage]));
const tools = z.array(ShownTool);
const search = { ...common, call_id: z.string().nullable(), execution: z.enum(["client", "server"]) };

const ListedItem = z
  .union([
    OutputItem,
    z.object({ type: z.literal("message"), ...common, role: z.enum(["system", "developer", "user"]), content }),
    z.object({ type: z.literal("agent_message"), id: z.string(), author: z.string(), recipient: z.string(), content }),
    z.object({
      type: z.literal("reasoning"),
      ...common,
      summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })),
      content: z.array(z.object({ type: z.literal("reasoning_text"), text: z.string() })),
      encrypted_content: z.string().optional(),
    }),
    z.object({
      type: z.enum(["function_call_output", "custom_tool_call_output"]),
      ...common,
      call_id: z.string(),
      output: z.union([z.string(), content]),
    }),
    z.object({ type: z.literal("tool_search_call"), ...search, arguments: jsonObject }),
    z.object({ type: z.literal("tool_search_output"), ...search, tools }),
    z.object({ type: z.literal("additional_tools"), id: z.string(), role: z.literal("developer"), tools }),
  ])
  .meta({ id: "ResponsesListedItem" });
type ListedItem = z.output<typeof ListedItem>;

export const ItemList = z.object({
  object: z.literal("list"),
  data: z.array(ListedItem),
  first_id: z.string(),
  last_id: z.string(),
  has_more: z.boolean(),
});

const inputText = (text: string): z.output<typeof InputText> => ({ type: "input_text", text });
const partsOf = (parts: Content): z.output<typeof content> =>
  typeof parts === "string"
    ? [inputText(parts)]
    : parts.map((part) => (isStoredImage(part) ? part : inputText(part.text ?? "")));

function listed(item: StoredItem): ListedItem {
  const { id, status = "completed" } = item;
  switch (item.type) {
    case undefined:
    case "message": {
      const { role } = item;
      const content = partsOf(item.content);
      if (role !== "assistant") return { type: "message", id, status, role, content };
      const parts = content
        .filter((part) => part.type === "input_text")
        .map(({ text }) => ({ type: "output_text" as const, text, annotations: [], logprobs: [] }));
      return { type: "message", id, status, role, content: parts };
    }
    case "agent_message": {
      const { type, author, recipient } = item;
      return { type, id, author, recipient, content: partsOf(item.content) };
    }
    case "reasoning":
      return {
        ...item,
        status,
        summary: (item.summary ?? []).map(({ text }) => ({ type: "summary_text", text })),
        content: (item.content ?? []).map(({ text }) => ({ type: "reasoning_text", text })),
      };
    case "function_call":
      return { ...item, status, arguments: item.arguments ?? "" };
    case "custom_tool_call":
      return { ...item, status };
    case "function_call_output":
    case "custom_tool_call_output": {
      const { call_id = "", output = "" } = item;
      return { ...item, status, call_id, output: typeof output === "string" ? output : partsOf(output) };
    }
    case "tool_search_call":
    case "tool_search_output": {
      const fields = { id, status, call_id: item.call_id ?? null, execution: item.execution ?? "client" };
      return item.type === "tool_search_call"
        ? { type: item.type, ...fields, arguments: item.arguments ?? {} }
        : { type: item.type, ...fields, tools: shownTools(item.tools ?? []) };
    }
    case "additional_tools":
      return { type: item.type, id, role: "developer", tools: shownTools(item.tools ?? []) };
  }
}

export function pageOf(items: readonly StoredItem[], query: z.output<typeof PageQuery>): z.output<typeof ItemList> {
  const { limit, order, after } = query;
  const ordered = order === "asc" ? items : items.toReversed();
  const start = ordered.findIndex(({ id }) => id === after) + 1;
  if (after !== undefined && start === 0)
    throw invalid(["after"], `This response has no input item ${quoted(after)}. Send a page's last_id.`);
  const data = ordered.slice(start, start + limit).map(listed);
  // OpenAI's specification requires both ids to be strings, even on an empty page.
  const [first_id, last_id] = [data[0]?.id ?? "", data.at(-1)?.id ?? ""];
  return { object: "list", data, first_id, last_id, has_more: start + limit < ordered.length };
}

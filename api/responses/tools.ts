// The schemas of the tools in a Responses request, and of the same tools as a response repeats them.

import * as z from "zod";
import { jsonObject, list, optional, tagged } from "../common/fields.ts";
import { FunctionTool, ToolParameters } from "../common/function-tool.ts";
import { LIMITS } from "../http/limits.ts";

const named = { name: z.string().min(1), description: optional(z.string()) };

const deferrable = { defer_loading: optional(z.boolean()) };

const GrammarFormat = z.object({
  type: z.literal("grammar"),
  syntax: z.enum(["lark", "regex"]),
  definition: z.string(),
});
const CustomFormat = z.discriminatedUnion("type", [z.object({ type: z.literal("text") }), GrammarFormat]);
const FunctionEntry = FunctionTool.extend({ type: z.literal("function"), ...deferrable });
const CustomEntry = z.object({ type: z.literal("custom"), ...named, ...deferrable, format: optional(CustomFormat) });
const Callable = z.discriminatedUnion("type", [FunctionEntry, CustomEntry]);
export type Callable = z.output<typeof Callable>;
const Namespace = z.object({ type: z.literal("namespace"), ...named, tools: list(Callable, LIMITS.tools) });
/** The client runs the search if `execution` says so. Otherwise it is a hosted tool. */
const SearchEntry = z.object({
  type: z.literal("tool_search"),
  execution: optional(z.string()),
  description: optional(z.string()),
  parameters: ToolParameters,
});
export type SearchEntry = z.output<typeof SearchEntry>;

/** Any other type is a hosted tool, such as `web_search`. Coding agents list those by default, so they are left out. */
export const ToolEntry = tagged([FunctionEntry, CustomEntry, Namespace, SearchEntry]).meta({ id: "ResponsesTool" });
export type ToolEntry = z.output<typeof ToolEntry>;

export const NamedChoice = z.object({
  type: z.enum(["function", "custom"]),
  name: z.string(),
  namespace: z.string().optional(),
});
const AllowedChoice = z.object({
  type: z.literal("allowed_tools"),
  mode: z.enum(["auto", "required"]),
  tools: list(jsonObject, LIMITS.tools),
});
export const ToolChoiceField = z.union([
  z.enum(["none", "auto", "required"]),
  z.discriminatedUnion("type", [NamedChoice, AllowedChoice]),
]);
export type ToolChoiceField = z.output<typeof ToolChoiceField>;

const shown = { name: z.string(), description: z.string().optional(), defer_loading: z.boolean().optional() };
const ShownCallable = z.union([
  z.object({ type: z.literal("function"), ...shown, parameters: jsonObject.nullable(), strict: z.boolean() }),
  z.object({ type: z.literal("custom"), ...shown, format: CustomFormat.optional() }),
]);
/** A tool as a response repeats it. */
export const ShownTool = z.union([
  ShownCallable,
  z.object({ type: z.literal("namespace"), name: z.string(), description: z.string(), tools: z.array(ShownCallable) }),
  z.object({
    type: z.literal("tool_search"),
    execution: z.literal("client"),
    description: z.string().optional(),
    parameters: jsonObject.optional(),
  }),
]);

function shownCallable(tool: Callable): z.output<typeof ShownCallable> {
  return tool.type === "custom" ? tool : { ...tool, parameters: tool.parameters ?? null, strict: tool.strict ?? false };
}

export function shownTools(entries: readonly ToolEntry[]): z.output<typeof ShownTool>[] {
  return entries.flatMap((entry): z.output<typeof ShownTool>[] => {
    if (entry.type === "other") return [];
    if (entry.type === "tool_search") return entry.execution === "client" ? [{ ...entry, execution: "client" }] : [];
    if (entry.type !== "namespace") return [shownCallable(entry)];
    return [{ ...entry, description: entry.description ?? "", tools: entry.tools.map(shownCallable) }];
  });
}

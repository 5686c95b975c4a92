// Flattens the tools of a Responses request (functions, custom tools, namespaces) into functions.

import * as z from "zod";
import type { Tool, ToolChoice } from "../../engine/chat/request.ts";
import { joinParts } from "../common/content.ts";
import { jsonObject, list, optional, tagged } from "../common/fields.ts";
import { FunctionTool } from "../common/function-tool.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";

const named = { name: z.string().min(1), description: optional(z.string()) };

const GrammarFormat = z.object({
  type: z.literal("grammar"),
  syntax: z.enum(["lark", "regex"]),
  definition: z.string(),
});
const CustomFormat = z.discriminatedUnion("type", [z.object({ type: z.literal("text") }), GrammarFormat]);
const FunctionEntry = FunctionTool.extend({ type: z.literal("function") });
const CustomEntry = z.object({ type: z.literal("custom"), ...named, format: optional(CustomFormat) });
const Callable = z.discriminatedUnion("type", [FunctionEntry, CustomEntry]);
type Callable = z.output<typeof Callable>;
const Namespace = z.object({ type: z.literal("namespace"), ...named, tools: list(Callable, LIMITS.tools) });

/** Any other type is a hosted tool, such as `web_search`. Coding agents list those by default, so they are left out. */
export const ToolEntry = tagged([FunctionEntry, CustomEntry, Namespace]).meta({ id: "ResponsesTool" });
export type ToolEntry = z.output<typeof ToolEntry>;

const NamedChoice = z.object({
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

const shown = { name: z.string(), description: z.string().optional() };
const ShownCallable = z.union([
  z.object({ type: z.literal("function"), ...shown, parameters: jsonObject.nullable(), strict: z.boolean() }),
  z.object({ type: z.literal("custom"), ...shown, format: CustomFormat.optional() }),
]);
/** A tool as a response repeats it. */
export const ShownTool = z.union([
  ShownCallable,
  z.object({ type: z.literal("namespace"), name: z.string(), description: z.string(), tools: z.array(ShownCallable) }),
]);

function shownCallable(tool: Callable): z.output<typeof ShownCallable> {
  return tool.type === "custom" ? tool : { ...tool, parameters: tool.parameters ?? null, strict: tool.strict ?? false };
}

export function shownTools(entries: readonly ToolEntry[]): z.output<typeof ShownTool>[] {
  return entries.flatMap((entry): z.output<typeof ShownTool>[] => {
    if (entry.type === "other") return [];
    if (entry.type !== "namespace") return [shownCallable(entry)];
    return [{ ...entry, description: entry.description ?? "", tools: entry.tools.map(shownCallable) }];
  });
}

/** A tool as the client knows it. */
export interface ToolIdentity {
  readonly name: string;
  readonly namespace?: string;
}

interface Offer extends ToolIdentity {
  readonly custom: boolean;
  readonly path: Path;
  /** As the model knows it. */
  readonly tool: Tool;
}

/** A custom tool takes free text, and models call only functions, so it becomes a function of one string. */
function asFunction(entry: Callable): Tool {
  const { name, description } = entry;
  if (entry.type === "function") return { name, description, parameters: entry.parameters, strict: entry.strict };
  const { format } = entry;
  const rule = format?.type === "grammar" ? `It must match this ${format.syntax} grammar:\n${format.definition}` : "";
  const input = { type: "string", description: joinParts(["The tool's whole input, as plain text.", rule]) };
  const parameters = { type: "object", properties: { input }, required: ["input"], additionalProperties: false };
  return { name, description, parameters, strict: true };
}

function offersOf(entry: ToolEntry, index: number): Offer[] {
  const offer = (tool: Callable, path: Path): Offer => ({
    name: tool.name,
    custom: tool.type === "custom",
    path,
    tool: asFunction(tool),
  });
  if (entry.type === "other") return [];
  if (entry.type !== "namespace") return [offer(entry, ["tools", index])];
  return entry.tools.map((member, place) => {
    // The namespace's own description is said once, by its first tool.
    const about = place === 0 && entry.description ? `${entry.name}: ${entry.description}` : entry.name;
    const description = `[${about}] ${member.description ?? ""}`.trimEnd();
    return { ...offer({ ...member, description }, ["tools", index, "tools", place]), namespace: entry.name };
  });
}

/** The request's tools as one flat list of functions. A name gets its namespace in front only if it would clash. */
export class Toolbox {
  private readonly offers: readonly Offer[];

  constructor(entries: readonly ToolEntry[]) {
    const offers = entries.flatMap(offersOf);
    if (offers.length > LIMITS.tools)
      throw invalid(["tools"], `Send at most ${LIMITS.tools} tools, in all namespaces.`);
    const byName = Map.groupBy(offers, (offer) => offer.name);
    this.offers = offers.map((offer) =>
      offer.namespace === undefined || byName.get(offer.name)?.length === 1
        ? offer
        : { ...offer, tool: { ...offer.tool, name: `${offer.namespace}__${offer.name}` } },
    );
  }

  get tools(): Tool[] {
    return this.offers.map((offer) => offer.tool);
  }

  flatName({ name, namespace }: ToolIdentity): string {
    return this.offers.find((offer) => offer.name === name && offer.namespace === namespace)?.tool.name ?? name;
  }

  identify(flatName: string): ToolIdentity & { readonly custom: boolean } {
    return this.offers.find((offer) => offer.tool.name === flatName) ?? { name: flatName, custom: false };
  }

  /** Where the request declared the flat list's tool at `index`. */
  pathOf(index: number): Path {
    return this.offers[index]?.path ?? ["tools"];
  }

  choice(choice: ToolChoiceField, parallel: boolean): ToolChoice {
    if (typeof choice === "string") return { mode: choice, parallel };
    if (choice.type !== "allowed_tools") return { mode: "required", only: [this.flatName(choice)], parallel: false };
    const only = choice.tools.flatMap((allowed) => {
      if (allowed.type === "namespace")
        return this.offers.flatMap((offer) => (offer.namespace === allowed.name ? offer.tool.name : []));
      const named = NamedChoice.safeParse(allowed);
      return named.success ? this.flatName(named.data) : [];
    });
    return { mode: choice.mode, only, parallel };
  }
}

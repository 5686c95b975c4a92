// Flattens the tools that a Responses request declares or loads into the functions that the model is offered.

import type { Tool, ToolChoice } from "../../engine/chat/request.ts";
import { joinParts } from "../common/content.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { type Callable, NamedChoice, type SearchEntry, type ToolChoiceField, type ToolEntry } from "./tools.ts";

/** A tool as the client knows it. */
export interface ToolIdentity {
  readonly name: string;
  readonly namespace?: string;
  readonly type?: "function" | "custom" | "tool_search";
}

/** The client's tool search has no name on the wire, and the model needs one to call it by. */
export const SEARCH = { type: "tool_search", name: "tool_search" } as const;

/** A list of tools: the request's own, or an input item's. */
export interface ToolSource {
  readonly entries: readonly ToolEntry[];
  readonly path: Path;
  /** A search's results are loaded, whatever their `defer_loading` says. */
  readonly found?: boolean;
}

interface Offer extends ToolIdentity {
  readonly deferred: boolean;
  readonly path: Path;
  /** As the model knows it. */
  readonly tool: Tool;
}

const keyOf = ({ type, name, namespace }: ToolIdentity): string =>
  type === "tool_search" ? type : JSON.stringify([namespace, name]);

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

function searchOffer(entry: SearchEntry, path: Path): Offer {
  const {
    description = "Searches for more tools, and makes those that it finds available.",
    parameters = { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
  } = entry;
  return { ...SEARCH, deferred: false, path, tool: { name: SEARCH.name, description, parameters } };
}

function offersOf(entry: ToolEntry, path: Path): Offer[] {
  const offer = (tool: Callable, path: Path): Offer => ({
    name: tool.name,
    type: tool.type,
    deferred: tool.defer_loading ?? false,
    path,
    tool: asFunction(tool),
  });
  if (entry.type === "other") return [];
  if (entry.type === "tool_search") return entry.execution === "client" ? [searchOffer(entry, path)] : [];
  if (entry.type !== "namespace") return [offer(entry, path)];
  // The namespace's own description is said once, by the first of its tools that the model sees.
  const teller = entry.tools.find((member) => !member.defer_loading) ?? entry.tools[0];
  return entry.tools.map((member, place) => {
    const about = member === teller && entry.description ? `${entry.name}: ${entry.description}` : entry.name;
    const description = `[${about}] ${member.description ?? ""}`.trimEnd();
    return { ...offer({ ...member, description }, [...path, "tools", place]), namespace: entry.name };
  });
}

/** A later source's definition replaces an earlier one. A tool that was loaded stays so, and keeps its place. */
function gather(sources: readonly ToolSource[]): Map<string, Offer> {
  const offers = new Map<string, Offer>();
  for (const { entries, path, found } of sources) {
    const seen = new Set<string>();
    for (const offer of entries.flatMap((entry, index) => offersOf(entry, [...path, index]))) {
      const key = keyOf(offer);
      if (seen.has(key) && !found && offer.type !== "tool_search")
        throw invalid([...offer.path, "name"], `Two tools are named ${quoted(offer.name)}. Rename one.`);
      seen.add(key);
      const wasLoaded = offers.get(key)?.deferred === false;
      if (!wasLoaded) offers.delete(key);
      offers.set(key, { ...offer, deferred: offer.deferred && !found && !wasLoaded });
    }
    if (offers.size - Number(offers.has(keyOf(SEARCH))) > LIMITS.tools)
      throw invalid(path, `Send at most ${LIMITS.tools} tools, in all namespaces and items.`);
  }
  return offers;
}

/** The conversation's tools as one flat list of functions. A name gets its namespace in front only if it would clash. */
export class Toolbox {
  readonly choice: ToolChoice;
  private readonly offers: Map<string, Offer>;
  private readonly onOffer: readonly Offer[];

  constructor(sources: readonly ToolSource[], choice: ToolChoiceField, parallel: boolean) {
    this.offers = gather(sources);
    const byName = Map.groupBy(this.offers.values(), (offer) => offer.name);
    for (const [key, offer] of this.offers) {
      const prefix = offer.type === "tool_search" ? "client" : offer.namespace;
      if (prefix !== undefined && byName.get(offer.name)?.length !== 1)
        this.offers.set(key, { ...offer, tool: { ...offer.tool, name: `${prefix}__${offer.name}` } });
    }
    this.choice = this.choiceOf(choice, parallel);
    // Without the client's search, nothing could ever load a deferred tool.
    const defers = this.offers.has(keyOf(SEARCH));
    const chosen = new Set(this.choice.only);
    this.onOffer = [...this.offers.values()].filter(
      ({ deferred, tool }) => !(defers && deferred) || chosen.has(tool.name),
    );
  }

  get tools(): Tool[] {
    return this.onOffer.map((offer) => offer.tool);
  }

  flatName(identity: ToolIdentity): string {
    return this.offers.get(keyOf(identity))?.tool.name ?? identity.name;
  }

  /** The names by which the model knows these tools. */
  flatNames(entries: readonly ToolEntry[]): string[] {
    return [...new Set(entries.flatMap((entry) => offersOf(entry, [])).map((offer) => this.flatName(offer)))];
  }

  identify(flatName: string): ToolIdentity {
    return this.onOffer.find((offer) => offer.tool.name === flatName) ?? { name: flatName };
  }

  /** Where the request declared the flat list's tool at `index`. */
  pathOf(index: number): Path {
    return this.onOffer[index]?.path ?? ["tools"];
  }

  private choiceOf(choice: ToolChoiceField, parallel: boolean): ToolChoice {
    if (typeof choice === "string") return { mode: choice, parallel };
    if (choice.type !== "allowed_tools") return { mode: "required", only: [this.flatName(choice)], parallel: false };
    const offers = [...this.offers.values()];
    const only = choice.tools.flatMap((allowed) => {
      if (allowed.type === "tool_search") return this.offers.get(keyOf(SEARCH))?.tool.name ?? [];
      if (allowed.type === "namespace")
        return offers.flatMap((offer) => (offer.namespace === allowed.name ? offer.tool.name : []));
      const named = NamedChoice.safeParse(allowed);
      return named.success ? this.flatName(named.data) : [];
    });
    return { mode: choice.mode, only, parallel };
  }
}

// Works out which tools of a Messages request are on offer, as its conversation loads, adds and removes them.

import * as z from "zod";
import type { Tool } from "../../engine/chat/request.ts";
import { optional } from "../common/fields.ts";
import { ToolParameters } from "../common/function-tool.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";

export const ToolEntry = z
  .object({
    type: optional(
      z.string().meta({ description: "Tools of any type but custom are Anthropic's own, and are left out." }),
    ),
    name: optional(z.string()),
    description: optional(z.string()),
    input_schema: ToolParameters,
    strict: optional(z.boolean()),
    defer_loading: optional(z.boolean()),
  })
  .meta({ id: "AnthropicTool" });
type ToolEntry = z.output<typeof ToolEntry>;

interface Declared {
  readonly tool: Tool;
  readonly path: Path;
}

function declaredOf(entry: ToolEntry, path: Path): Declared | undefined {
  const { type = "custom", name, description, input_schema: parameters, strict } = entry;
  if (type !== "custom") return undefined;
  if (name === undefined) throw invalid([...path, "name"], "This field is required. Send a string.");
  return { tool: { name, description, parameters, strict }, path };
}

/** The tools on offer, in the order in which they became so. */
export class ToolList {
  private readonly declared = new Map<string, Declared>();
  private readonly offered = new Map<string, Declared>();

  constructor(entries: readonly ToolEntry[]) {
    // Anthropic's own search does not run here, so a tool that waited for it would never be reached.
    const defers = !entries.some(({ type }) => type?.startsWith("tool_search_tool_"));
    for (const [index, entry] of entries.entries()) {
      const declared = declaredOf(entry, ["tools", index]);
      if (!declared) continue;
      const { name } = declared.tool;
      if (this.declared.has(name))
        throw invalid(["tools", index, "name"], `Two tools are named ${quoted(name)}. Rename one.`);
      this.declared.set(name, declared);
      if (!(defers && entry.defer_loading)) this.load(name);
    }
  }

  get tools(): Tool[] {
    return [...this.offered.values()].map(({ tool }) => tool);
  }

  /** Where the request declared the offered tool at `index`. */
  pathOf(index: number): Path | undefined {
    return [...this.offered.values()][index]?.path;
  }

  /** Offers a declared tool. Gives false if there is none of that name. */
  load(name: string): boolean {
    const declared = this.declared.get(name);
    if (declared) this.offered.set(name, declared);
    return declared !== undefined;
  }

  loadAll(): void {
    for (const name of this.declared.keys()) this.load(name);
  }

  /** Declares a tool in mid-conversation, in place of any of the same name. */
  define(entry: ToolEntry, path: Path): void {
    const declared = declaredOf(entry, path);
    if (declared) this.declared.set(declared.tool.name, declared);
    if (this.declared.size > LIMITS.tools) throw invalid(path, `Send at most ${LIMITS.tools} tools in all.`);
  }

  remove(name: string): void {
    this.offered.delete(name);
  }
}

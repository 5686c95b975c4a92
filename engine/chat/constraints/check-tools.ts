// Validates a request's tools and tool choice.

import { checkDepth } from "../../grammar/schema/schema-document.ts";
import { Refusal } from "../../refusal.ts";
import type { ChatRequest } from "../request.ts";
import { blamingFormat, blamingTool } from "./constraints.ts";

/** A name is written between quotes in some families and bare in others, and must read the same in both. */
const NAME = /^(?!\s)[^"\\\p{Cc}\p{Cs}]{1,256}(?<!\s)$/u;

/** Refuses tools and choices that make no sense, and strict schemas too deep to walk. */
export function checkTools({ tools, toolChoice, format }: Pick<ChatRequest, "tools" | "toolChoice" | "format">): void {
  const names = new Set<string>();
  for (const [index, tool] of tools.entries()) {
    const name = JSON.stringify(tool.name.slice(0, 300));
    if (!NAME.test(tool.name)) {
      const rule = "1 to 256 characters, with no quote, backslash or control character, and no space at either end";
      throw new Refusal(`The tool name ${name} must have ${rule}.`, ["tools", index, "name"]);
    }
    if (names.has(tool.name)) throw new Refusal(`Two tools are named ${name}. Rename one.`, ["tools", index, "name"]);
    names.add(tool.name);
    if (tool.strict) blamingTool(tool, index, () => checkDepth(tool.parameters));
  }
  const absent = toolChoice.only?.find((name) => !names.has(name));
  if (absent !== undefined) {
    throw new Refusal(`The tool choice names ${JSON.stringify(absent)}, which is not among the tools.`, ["toolChoice"]);
  }
  if (toolChoice.mode === "required" && (toolChoice.only ?? tools).length === 0) {
    throw new Refusal("The tool choice requires a call, but there is no tool to call.", ["toolChoice"]);
  }
  if (format?.kind === "json") blamingFormat(() => checkDepth(format.schema));
}

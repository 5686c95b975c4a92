// Writes a past call's arguments in a family's notation, for a template that cannot.

import { toJson } from "../jinja/print.ts";
import { concat, isText, plain, type Text, trusted } from "../jinja/text.ts";
import type { Value } from "../jinja/value.ts";
import { type ArgumentSyntax, spell } from "../syntax.ts";
import { parseArguments } from "./turns.ts";

/** Arguments that are cut or broken stay as the client sent them, and so does JSON. */
export function writeArguments(syntax: ArgumentSyntax, text: string): Text {
  const values = syntax.kind === "python" || syntax.kind === "tagged" ? parseArguments(text) : undefined;
  if (!values) return (text.trim() || "{}") + (syntax.kind === "python" ? ")" : "");
  if (syntax.kind !== "tagged") return `${[...values].map(([key, value]) => `${key}=${toPython(value)}`).join(", ")})`;
  const padding = syntax.padded ? "\n" : "";
  return concat(
    [...values].flatMap(([key, value]) => [
      trusted(syntax.beforeKey),
      String(key),
      trusted(spell(syntax.afterKey) + padding),
      isText(value) ? plain(value) : toJson(value),
      trusted(padding + syntax.valueEnd + syntax.afterValue),
    ]),
  );
}

function toPython(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(toPython).join(", ")}]`;
  if (value instanceof Map)
    return `{${[...value].map(([key, item]) => `${toJson(key)}: ${toPython(item)}`).join(", ")}}`;
  return value === null ? "None" : typeof value === "boolean" ? (value ? "True" : "False") : toJson(value);
}

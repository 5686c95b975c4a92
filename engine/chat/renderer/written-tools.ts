// Writes tools, calls and results as text, for a template that has no support for them.

import { toJson } from "../jinja/print.ts";
import { concat, join, type Text, trusted } from "../jinja/text.ts";
import type { Call, Tool } from "../request.ts";
import { type CallSyntax, type Part, spell } from "../syntax.ts";
import { toolValue } from "./turns.ts";
import { writeArguments } from "./written-arguments.ts";

/** A spelling that no part has, so that the name can be put in afterwards as the request's text. */
const NAME_SLOT = "\0";

const written = (parts: readonly Part[] = [], name = ""): Text =>
  join(spell(parts, NAME_SLOT).split(NAME_SLOT).map(trusted), name);

/** Calls as the model would write them, for a template that cannot. */
export function writeCalls(syntax: CallSyntax, calls: readonly Omit<Call, "id">[]): Text {
  const [start] = syntax.starts;
  const opening = syntax.bare ?? (start ? [start.tag, ...(start.rest ?? [])] : []);
  const each = calls.map((call) =>
    concat([written(syntax.head, call.name), writeArguments(syntax.arguments, call.arguments), written(syntax.tail)]),
  );
  return concat([written(opening), join(each, written(syntax.again)), written(syntax.end)]);
}

export const writeResult = (text: Text): Text =>
  concat([trusted("<tool_response>\n"), text, trusted("\n</tool_response>")]);

/** Tells a model about tools that its template does not list. */
export function describeTools(syntax: CallSyntax, tools: readonly Tool[]): Text {
  const list = tools.map((tool) => toJson(toolValue(tool))).join("\n");
  const offer = `# Tools\n\nYou can call these tools:\n\n${list}`;
  if (syntax.arguments.kind !== "json") return offer;
  return concat([
    `${offer}\n\nTo call one, write its name and a JSON object of its arguments in exactly this form:\n\n`,
    writeCalls(syntax, [{ name: "tool_name", arguments: '{"parameter_name": "value"}' }]),
    "\n\nThen stop, and the result will be given to you. If no tool is needed, answer directly.",
  ]);
}

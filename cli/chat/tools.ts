// Reads the tools that `--tools` offers.

import { at, textOf } from "../client/json.ts";
import { fileText } from "../flags/readers.ts";

/** JSON, or the path of it: one tool, a list, or a request that has `tools`. A tool may lack OpenAI's wrapping. */
export function readTools(value: string): object[] {
  const text = /^\s*[[{]/.test(value) ? value : fileText(value);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new Error(`is not JSON: ${(error as Error).message}`);
  }
  const tools = [at(json, "tools") ?? json].flat();
  if (tools.length === 0) throw new Error("lists no tool");
  return tools.map((tool, index) => {
    const given = at(tool, "function") ?? tool;
    if (textOf(at(given, "name")) === "") {
      throw new Error(
        `has no name for tool ${index + 1}. Write each like {"name": "f", "parameters": {"type": "object"}}`,
      );
    }
    // Anthropic and MCP have their own words for the parameters.
    const { type: _, input_schema, inputSchema, ...rest } = given as Record<string, unknown>;
    return { type: "function", function: { parameters: input_schema ?? inputSchema, ...rest } };
  });
}

// Parses a call's arguments, for the dialects that send them as an object.

import type { JsonObject } from "../../common/json.ts";

/** Numbers keep the model's spelling, so that `1.0` and a 64-bit id survive. Arguments that were cut give `{}`. */
export function parsedArguments(text: string): JsonObject {
  const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };
  const keepNumbers = (_: string, value: unknown, context?: { source: string }): unknown =>
    typeof value === "number" && context ? rawJSON(context.source) : value;
  try {
    return JSON.parse(text, keepNumbers);
  } catch {
    return {};
  }
}

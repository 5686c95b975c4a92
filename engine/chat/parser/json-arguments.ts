// Parses a call's arguments that are written as JSON.

import { END, type Input, MARKER, type Reader } from "./input.ts";
import type { Output } from "./output.ts";

/** Passes a JSON object on as the model writes it. Says whether it was closed. */
export function* readJsonArguments(input: Input, output: Output): Reader<boolean> {
  if (!(yield* input.sees("{"))) return false;
  let depth = 0;
  let state: "outside" | "string" | "escape" = "outside";
  do {
    const unit = yield* input.peek();
    if (unit === END || (unit >= MARKER && state !== "string")) return false;
    input.cursor++;
    if (unit >= MARKER) {
      output.escaped(input.bytesOf(unit));
      continue;
    }
    output.write("arguments", [unit]);
    const character = String.fromCharCode(unit);
    if (state === "escape") state = "string";
    else if (character === '"') state = state === "string" ? "outside" : "string";
    else if (state === "string") state = character === "\\" ? "escape" : "string";
    else if (character === "{") depth++;
    else if (character === "}") depth--;
  } while (depth > 0);
  return true;
}

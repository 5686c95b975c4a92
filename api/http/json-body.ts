// Reads a JSON body within limits on its size and depth, without stalling other streams.

import { setTimeout as sleep } from "node:timers/promises";
import { closingQuote, keepSource } from "../../common/exact-json.ts";
import { type ApiError, invalid, type Path } from "./api-error.ts";
import type { Exchange } from "./exchange.ts";
import { LIMITS } from "./limits.ts";
import { checkSize, receive } from "./upload.ts";

/** A few milliseconds of work. */
const SLICE_CHARACTERS = 512 * 1024;

/** What a parsed body takes, with the copy that validation makes. */
const BYTES = { character: 2, value: 16, field: 96 };

/**
 * Reads a request's JSON whatever its Content-Type says, since `curl -d` sends the wrong one. A large body is checked
 * in slices, and other streams get their turn between those and on either side of the parse.
 */
export async function readJsonBody(exchange: Exchange): Promise<unknown> {
  const { admission } = exchange;
  const text = await receive(exchange);
  const isLarge = text.length > SLICE_CHARACTERS;
  const counts = { values: 0, fields: 0 };
  for (const _slice of checkShape(text, [], counts)) if (isLarge) await sleep(0);
  admission.holdBody(text.length * BYTES.character + counts.values * BYTES.value + counts.fields * BYTES.field);
  admission.signal.throwIfAborted();
  admission.churn(text.length);
  const value = parseChecked(text, []);
  if (isLarge) await sleep(0);
  for (const _slice of keepSource(value, text)) await sleep(0);
  return value;
}

export { checkSize };

/** Parses JSON that is small and shallow enough for recursive code to walk, and keeps its numbers and key order. */
export function parseJson(text: string, path: Path = []): unknown {
  Array.from(checkShape(text, path));
  const value = parseChecked(text, path);
  Array.from(keepSource(value, text));
  return value;
}

function parseChecked(text: string, path: Path): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalid(path, `This is not valid JSON (${(error as Error).message.slice(0, 200)}).`, "malformed_json");
  }
}

/** Checks the text rather than the value, because parsing millions of brackets would itself stall every stream. */
function* checkShape(text: string, path: Path, counts = {}): Generator<void> {
  const tooComplex = (message: string): ApiError => invalid(path, message, "body_too_complex");
  let depth = 0;
  let values = 1;
  let fields = 0;
  let pause = SLICE_CHARACTERS;
  for (let at = 0; at < text.length; at++) {
    if (at >= pause) {
      pause = at + SLICE_CHARACTERS;
      yield;
    }
    const character = text[at];
    if (character === '"') at = closingQuote(text, at);
    else if (character === "]" || character === "}") depth--;
    else if (character === ",") values++;
    else if (character === ":") fields++;
    else if (character === "[" || character === "{") {
      fields++;
      depth++;
    }
    if (depth > LIMITS.nesting) throw tooComplex(`The JSON nests deeper than ${LIMITS.nesting} levels.`);
    if (values > LIMITS.jsonValues) throw tooComplex(`There are over ${LIMITS.jsonValues} JSON values.`);
    if (fields > LIMITS.jsonFields)
      throw tooComplex(`There are over ${LIMITS.jsonFields} JSON keys, objects and arrays.`);
  }
  Object.assign(counts, { values, fields });
  yield;
}

// Reads a JSON body within limits on its size and depth, without stalling other streams.

import { setTimeout as sleep } from "node:timers/promises";
import { closingQuote, keepSource } from "../../common/exact-json.ts";
import { ApiError, invalid, type Path } from "./api-error.ts";
import { LIMITS } from "./limits.ts";

/** A few milliseconds of work. */
const SLICE_CHARACTERS = 512 * 1024;

/**
 * Reads a request's JSON whatever its Content-Type says, since `curl -d` sends the wrong one. A large body is decoded
 * and checked in slices, and other streams get their turn between those and on either side of the parse.
 */
export async function readJsonBody(request: Request): Promise<unknown> {
  const encoding = request.headers.get("content-encoding") ?? "identity";
  if (encoding !== "identity") throw new ApiError(415, "Compressed bodies are not supported. Send plain JSON.");
  checkSize(Number(request.headers.get("content-length")));
  const utf8 = new TextDecoder();
  let text = "";
  let size = 0;
  try {
    for await (const chunk of request.body ?? []) {
      size += chunk.length;
      if (size > LIMITS.bodyBytes) break;
      for (let at = 0; at < chunk.length; at += SLICE_CHARACTERS) {
        if (at > 0) await sleep(0);
        text += utf8.decode(chunk.subarray(at, at + SLICE_CHARACTERS), { stream: true });
      }
    }
  } catch {
    throw new ApiError(400, "The connection closed before the body was complete.");
  }
  checkSize(size);
  text += utf8.decode();
  const isLarge = size > SLICE_CHARACTERS;
  for (const _slice of checkShape(text, [])) if (isLarge) await sleep(0);
  const value = parseChecked(text, []);
  if (isLarge) await sleep(0);
  for (const _slice of keepSource(value, text)) await sleep(0);
  return value;
}

export function checkSize(bytes: number): void {
  if (bytes <= LIMITS.bodyBytes) return;
  throw new ApiError(413, `The body is over the limit of ${LIMITS.bodyBytes / 2 ** 20} MiB. Send less.`);
}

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
    throw invalid(path, `This is not valid JSON (${(error as Error).message.slice(0, 200)}).`);
  }
}

/** Checks the text rather than the value, because parsing millions of brackets would itself stall every stream. */
function* checkShape(text: string, path: Path): Generator<void> {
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
    if (depth > LIMITS.nesting) throw invalid(path, `The JSON nests deeper than ${LIMITS.nesting} levels.`);
    if (values > LIMITS.jsonValues) throw invalid(path, `There are over ${LIMITS.jsonValues} JSON values.`);
    if (fields > LIMITS.jsonFields)
      throw invalid(path, `There are over ${LIMITS.jsonFields} JSON keys, objects and arrays.`);
  }
  yield;
}

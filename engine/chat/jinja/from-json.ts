// Turns JSON into template values as Python's `json` would, with its key order, floats and large integers.

import { entriesOf, parseExact } from "../../../common/exact-json.ts";
import { isObject, type Json, type JsonObject } from "../../../common/json.ts";
import { type Dict, Float, type Value } from "./value.ts";

/** `spelling` is how a number was written. */
export function fromJson(json: Json, spelling?: string): Value {
  if (typeof json === "number") {
    const text = spelling ?? String(json);
    if (!/^-?\d+$/.test(text)) return new Float(json);
    return Number.isSafeInteger(json) ? json : BigInt(text);
  }
  if (typeof json !== "object" || json === null) return json;
  return isObject(json) ? fromJsonObject(json) : entriesOf(json).map(([, item, written]) => fromJson(item, written));
}

export function fromJsonObject(json: JsonObject): Dict {
  return new Map(entriesOf(json).map(([key, item, spelling]) => [key, fromJson(item, spelling)]));
}

/** Throws a SyntaxError. */
export const fromJsonText = (text: string): Value => fromJson(parseExact(text), text.trim());

// Turns JSON into template values.

import type { Json } from "../../../common/json.ts";
import { type Dict, Float, type Value } from "./value.ts";

export function fromJson(json: Json): Value {
  if (typeof json === "number") return Number.isInteger(json) && Math.abs(json) < 1e21 ? json : new Float(json);
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(fromJson);
  return new Map(Object.entries(json).map(([key, item]) => [key, fromJson(item)]));
}

/**
 * Reads JSON as Python does. `JSON.parse` would move integer keys to the front, turn `1.0` into `1` and round large
 * integers, and the model would see a call that it never wrote. Throws a SyntaxError.
 */
export function fromJsonText(text: string): Value {
  JSON.parse(text);
  // The text is valid, so commas and colons say nothing and can be skipped.
  const token = /[[\]{}"]|[\w.+-]+/g;
  const next = (): string => token.exec(text)?.[0] ?? "";

  function readString(): string {
    const start = token.lastIndex - 1;
    let end = start + 1;
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    token.lastIndex = end + 1;
    return JSON.parse(text.slice(start, end + 1));
  }

  function read(first: string): Value {
    if (first === '"') return readString();
    if (first === "[") {
      const list: Value[] = [];
      for (let item = next(); item !== "]"; item = next()) list.push(read(item));
      return list;
    }
    if (first === "{") {
      const dict: Dict = new Map();
      while (next() !== "}") dict.set(readString(), read(next()));
      return dict;
    }
    if (/^-?\d+$/.test(first)) return Number.isSafeInteger(Number(first)) ? Number(first) : BigInt(first);
    const scalar: null | boolean | number = JSON.parse(first);
    return typeof scalar === "number" ? new Float(scalar) : scalar;
  }

  return read(next());
}

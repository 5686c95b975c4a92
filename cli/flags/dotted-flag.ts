// vLLM's dotted flags, such as `--speculative-config.method ngram`.

import type { JsonObject } from "../../common/json.ts";
import { scaled } from "./readers.ts";

/** JSON if it is JSON, with Python's spelling of the constants and numbers such as `4k`, and otherwise text. */
function parsed(text: string): unknown {
  if (/^\d+(\.\d+)?[kmgt]$/i.test(text)) return scaled(text);
  try {
    return JSON.parse(text.trim().replace(/^(True|False)$/, (constant) => constant.toLowerCase()));
  } catch {
    return text;
  }
}

function withValue(holder: unknown, [key, ...rest]: readonly string[], text: string): unknown {
  if (key === undefined) return parsed(text);
  const object = (typeof holder === "object" ? holder : undefined) as JsonObject | undefined;
  const name = key.replace(/\+$/, "");
  const old = object && Object.hasOwn(object, name) ? object[name] : undefined;
  const value = name === key ? withValue(old, rest, text) : [old ?? [], text.split(",").map(parsed)].flat();
  return { ...object, [name]: value };
}

/** vLLM's `--flag.a.b 1` sets `{"a": {"b": 1}}` in a flag's JSON, and `--flag.a+ x,y` adds to a list. */
export function withDottedValue(json: string | undefined, keys: readonly string[], text: string): string {
  return JSON.stringify(withValue(parsed(json ?? "{}"), keys, text));
}

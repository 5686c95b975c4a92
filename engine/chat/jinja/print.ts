// Prints template values as Python's `str` and `json.dumps` do.

import { CHARACTERS_PER_STEP, spend } from "./budget.ts";
import { isText, plain, type Text } from "./text.ts";
import { compare, Float, type Value } from "./value.ts";

/** Python's `str`. */
export function toText(value: Value): Text {
  return isText(value) ? value : value === undefined ? "" : represent(value);
}

export const toPlain = (value: Value): string => plain(toText(value));

/** A list can hold another twice, and so be far longer in print than in memory. */
function spendOn(value: Value, moreCharacters = 0): void {
  spend(1 + ((isText(value) ? plain(value).length : 0) + moreCharacters) / CHARACTERS_PER_STEP);
}

function represent(value: Value): string {
  spendOn(value);
  if (isText(value)) return quote(plain(value));
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value instanceof Float) return floatText(value.value);
  if (Array.isArray(value)) return `[${value.map(represent).join(", ")}]`;
  if (value instanceof Map) {
    return `{${[...value].map(([key, item]) => `${represent(key)}: ${represent(item)}`).join(", ")}}`;
  }
  return typeof value === "number" || typeof value === "bigint" ? String(value) : "Undefined";
}

const SHORT_ESCAPES: Readonly<Record<string, string>> = { "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function quote(text: string): string {
  const escaped = text.replace(/\\|(?! )[\p{C}\p{Z}]/gu, (character) => {
    const hex = (character.codePointAt(0) ?? 0).toString(16);
    const [letter, width] = hex.length <= 2 ? ["x", 2] : hex.length <= 4 ? ["u", 4] : ["U", 8];
    return SHORT_ESCAPES[character] ?? `\\${letter}${hex.padStart(width, "0")}`;
  });
  return text.includes("'") && !text.includes('"') ? `"${escaped}"` : `'${escaped.replaceAll("'", "\\'")}'`;
}

/** Python switches to an exponent sooner than JavaScript does, and gives it two digits: `1e-05`, `1e+16`. */
function floatText(value: number): string {
  if (Object.is(value, -0)) return "-0.0";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e16)) return value.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

export interface JsonStyle {
  readonly indent?: string;
  readonly separators?: readonly string[];
  readonly sortKeys?: boolean;
  readonly ascii?: boolean;
}

/** Python's `json.dumps`. */
export function toJson(root: Value, { indent, separators, sortKeys, ascii }: JsonStyle = {}): string {
  const [comma = indent === undefined ? ", " : ",", colon = ": "] = separators ?? [];

  function write(value: Value, margin: string): string {
    spendOn(value, 2 * margin.length + comma.length + colon.length);
    if (isText(value)) return JSON.stringify(plain(value));
    if (value === null || value === undefined) return "null";
    if (typeof value === "boolean") return String(value);
    const inner = indent === undefined ? "" : margin + indent;
    const list = (items: string[]): string => (items.length === 0 ? "" : inner + items.join(comma + inner) + margin);
    if (Array.isArray(value)) return `[${list(value.map((item) => write(item, inner)))}]`;
    if (!(value instanceof Map)) return represent(value);
    const entries = sortKeys ? [...value].sort(([a], [b]) => compare(a, b)) : [...value];
    return `{${list(entries.map(([key, item]) => write(String(key), "") + colon + write(item, inner)))}}`;
  }

  const json = write(root, indent === undefined ? "" : "\n");
  if (!ascii) return json;
  return json.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

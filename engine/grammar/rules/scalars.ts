// The grammar rules for numbers and strings.

import { type Lark, literal, oneOf } from "../lark.ts";
import { CHARACTER, type Encoding, patternTerminal } from "../regex/pattern.ts";
import type { NumberOption, Option, StringOption } from "../shape.ts";

/** Runs of digits are bounded, so that a model cannot loop on them for ever, and the value stays finite. */
const INTEGER = "-?(?:0|[1-9][0-9]{0,39})";
const NUMBER = String.raw`${INTEGER}(?:\.[0-9]{1,40})?(?:[eE](?:-[0-9]{1,3}|\+?[01]?[0-9]{1,2}))?`;

/** One character of a JSON string in any of its spellings. An escaped surrogate pair is one character. */
export const ANY_JSON_CHARACTER = String.raw`(?:[^"\\\x00-\x1F\x7F]|\\["\\\/bfnrt]|\\u(?:[0-9a-cA-CefEF][0-9a-fA-F]{3}|[dD][0-7][0-9a-fA-F]{2}|[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}))`;

export function numberRule(lark: Lark, { kind: _, multiples, ...range }: NumberOption): string {
  const isFree = multiples.length === 0 && Object.values(range).every((bound) => typeof bound !== "number");
  if (isFree) return lark.terminal(`/${range.type === "integer" ? INTEGER : NUMBER}/`);
  // Generators write the ends of a machine type, such as 2^63 or 1.8e308. A narrower range is as valid.
  const bounds = Object.entries(range).map(([keyword, bound]) => [
    keyword,
    typeof bound === "number" ? Math.min(Math.max(bound, Number.MIN_SAFE_INTEGER), Number.MAX_SAFE_INTEGER) : bound,
  ]);
  const steps = multiples.length > 0 ? { allOf: multiples.map((multipleOf) => ({ multipleOf })) } : {};
  return lark.rule(
    `%json ${JSON.stringify({ ...Object.fromEntries(bounds), ...steps, "x-guidance": { whitespace_flexible: false } })}`,
  );
}

/** The characters of a string without its quotes, as the body of a terminal. */
export function stringBody({ least, most, patterns }: StringOption, encoding: Encoding): string {
  const character = encoding === "json" && patterns.length === 0 ? ANY_JSON_CHARACTER : CHARACTER[encoding];
  const conditions = patterns.map((pattern) => patternTerminal(pattern, encoding));
  if (conditions.length === 0 || least > 0 || most < Infinity) {
    conditions.push(`/${character}{${least},${most < Infinity ? most : ""}}/`);
  }
  return `(${conditions.join(" & ")})`;
}

export const constantBody = (text: string, encoding: Encoding): string =>
  literal(encoding === "json" ? JSON.stringify(text).slice(1, -1) : text);

/** All the strings among some options as one body, if there are any. */
export function stringsBody(options: readonly Option[], encoding: Encoding): string | undefined {
  const bodies = options.flatMap((option) => {
    if (option.kind === "string") return [stringBody(option, encoding)];
    return option.kind === "constant" && typeof option.value === "string" ? [constantBody(option.value, encoding)] : [];
  });
  return bodies.length > 0 ? oneOf(bodies) : undefined;
}

// The spellings of values that calls admit besides JSON: Python's literals, and Gemma's notation with its slips.

import { ANY_TEXT, literal, oneOf } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import type { KeyPolicy } from "../../grammar/rules/members.ts";
import { bracesNotation, jsonNotation, type Notation, SPACE } from "../../grammar/rules/notation.ts";
import { constantBody } from "../../grammar/rules/scalars.ts";

// A function is seldom ready for an argument that it did not list, so the model is not invited to make one up.
export const ANY_ORDER: KeyPolicy = { anyOrder: true, allowsUnlisted: false };
export const IN_ORDER: KeyPolicy = { anyOrder: false, allowsUnlisted: false };

/** One character between each kind of quotes. An apostrophe before a letter does not end the string. */
const CHARACTERS = { '"': String.raw`(?:[^"\\]|\\[^\n])`, "'": String.raw`(?:[^'\\]|\\[^\n]|'[a-zA-Z])` };

/** JSON, or Python's literals. No string holds the tag `except`, as a token or as text. */
export function pythonNotation(free: FreeText, except?: string): Notation {
  const { lark } = free;
  const dataMarker = free.dataMarker(except ? [except] : []);
  const barred = except && !free.isMarker(except) ? ` & ~(${ANY_TEXT} ${literal(except)} ${ANY_TEXT})` : "";
  const lexeme = (body: string): string => lark.terminal(`(${body})${barred}`);

  function anyString([quote, character]: [string, string]): string {
    const whole = lexeme(`/${quote}${character}*${quote}/`);
    if (!dataMarker) return whole;
    // A lexeme cannot hold a marker, so such a string is several.
    const [first, middle, last] = [`${quote}${character}*`, `${character}+`, `${character}*${quote}`].map((body) =>
      lexeme(`/${body}/`),
    );
    return `${whole} | ${first} ${dataMarker} (${middle}? ${dataMarker})* ${last}`;
  }

  const string = (body?: string): string =>
    body
      ? lexeme(`"\\"" ${body} "\\"" | "'" (${body} & /[^']*/) "'"`)
      : lark.rule(Object.entries(CHARACTERS).map(anyString).join(" | "));
  return {
    ...jsonNotation(free, SPACE),
    nothing: '("null" | "None")',
    capitals: true,
    string,
    key: (name) => string(constantBody(name, "json")),
    otherKey: string,
  };
}

/** Gemma's notation, in which a model may also write `=` after a key, and quote keys and strings as JSON does. */
export function looseBracesNotation(free: FreeText, quote: string): Notation {
  const { lark } = free;
  const braces = bracesNotation(free, quote);
  const quoted = (body?: string): string =>
    lark.terminal(body ? `"\\"" (${body} & /[^"\\\\]*/) "\\""` : `/"${CHARACTERS['"']}*"/`);
  return {
    ...braces,
    colon: lark.rule(`(":" | "=") ${braces.space}`),
    capitals: true,
    string: (body) => oneOf([braces.string(body), quoted(body)]),
    key: (name) => oneOf([braces.key(name), ...(/["\\]/.test(name) ? [] : [literal(`"${name}"`)])]),
    otherKey: (body) => oneOf([braces.otherKey(body), quoted(body)]),
  };
}

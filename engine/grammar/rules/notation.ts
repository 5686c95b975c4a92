// How values are spelled: as JSON, or in Gemma's notation.

import { ANY_TEXT, literal, oneOf, optional, sequence } from "../lark.ts";
import type { Encoding } from "../regex/pattern.ts";
import type { FreeText } from "./free-text.ts";
import { ANY_JSON_CHARACTER, constantBody } from "./scalars.ts";

/** How values are spelled. Each field is a piece of Lark. A `body` is the inside of a string, as a terminal's body. */
export interface Notation {
  readonly encoding: Encoding;
  /** What may stand inside brackets. */
  readonly space: string;
  readonly comma: string;
  readonly colon: string;
  readonly nothing: string;
  /** Whether `True` and `False` may also be spelled so. */
  readonly capitals?: boolean;
  /** With no body, any string. */
  string(body?: string): string;
  key(name: string): string;
  /** With no body, any key. */
  otherKey(body?: string): string;
}

/** A space, or a line break and an indent. A model that may write whitespace for ever sometimes does. */
export const SPACE = String.raw`/[ \t]{1,2}|[ \t]?(?:\r?\n){1,2}[ \t]{0,20}/`;

type Spacing = Pick<Notation, "space" | "comma" | "colon">;

/** `space` is the body of a terminal, or null for the fixed separators of Python's `json.dumps`. */
function spacing({ lark }: FreeText, space: string | null): Spacing {
  if (space === null) return { space: "", comma: '", "', colon: '": "' };
  const gap = lark.rule(optional(lark.terminal(space)));
  const before = space === SPACE ? '" "?' : gap;
  return { space: gap, comma: lark.rule(`${before} "," ${gap}`), colon: lark.rule(`${before} ":" ${gap}`) };
}

const needsNoEscape = (spelling: Uint8Array): boolean =>
  spelling.every((byte) => byte >= 0x20 && byte !== 0x22 && byte !== 0x5c);

/** JSON, where a free string may also hold markers as data. No string holds the tag `except`, as a token or as text. */
export function jsonNotation(free: FreeText, space: string | null = SPACE, except?: string): Notation {
  const { lark } = free;
  const dataMarker = free.dataMarker(except ? [except] : [], needsNoEscape);
  const barred = except && !free.isMarker(except) ? ` & ~(${ANY_TEXT} ${literal(except)} ${ANY_TEXT})` : "";
  const lexeme = (body: string): string => lark.terminal(`(${body})${barred}`);

  function string(body?: string): string {
    if (body) return lexeme(`"\\"" ${body} "\\""`);
    const whole = lexeme(`/"${ANY_JSON_CHARACTER}*"/`);
    if (!dataMarker) return whole;
    // A lexeme cannot hold a marker, so such a string is several.
    const first = lexeme(`/"${ANY_JSON_CHARACTER}*/`);
    const middle = lexeme(`/${ANY_JSON_CHARACTER}+/`);
    const last = lexeme(`/${ANY_JSON_CHARACTER}*"/`);
    return lark.rule(`${whole} | ${first} ${dataMarker} (${middle}? ${dataMarker})* ${last}`);
  }

  return {
    encoding: "json",
    ...spacing(free, space),
    nothing: '"null"',
    string,
    key: (name) => string(constantBody(name, "json")),
    otherKey: string,
  };
}

const BARE_WORD = String.raw`[^ \t\r\n{}\[\],:<="']+`;
const BARE_KEY = `${BARE_WORD}(?: ${BARE_WORD})*`;
const IS_BARE_KEY = new RegExp(`^${BARE_KEY}$`);

/** Bare keys, and raw strings between two `quote` tags. */
export function bracesNotation(free: FreeText, quote: string): Notation {
  const { lark } = free;
  const end = { tag: quote };
  const string = (body?: string): string =>
    lark.rule(sequence(free.tag(quote), body ? free.closed(body, end) : free.until(end)));
  const gap = lark.rule(optional(lark.terminal(SPACE)));
  return {
    encoding: "raw",
    space: gap,
    comma: lark.rule(`"," ${gap}`),
    colon: lark.rule(`":" ${gap}`),
    nothing: '("null" | "None")',
    string,
    key: (name) => (IS_BARE_KEY.test(name) ? literal(name) : string(literal(name))),
    otherKey: (body) => oneOf([lark.terminal(`/${BARE_KEY}/${body ? ` & ${body}` : ""}`), string(body)]),
  };
}

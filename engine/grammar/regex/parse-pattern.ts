// Parses a regular expression.

import { ConstraintError } from "../constraint-error.ts";
import { LIMITS } from "../limits.ts";

export type Alternatives = Item[][];
export type Item = Atom & { readonly quantifier: string };
type Atom =
  /** One character. `source` means the same to JavaScript and to llguidance. */
  | { readonly kind: "set"; readonly source: string }
  | { readonly kind: "start" | "end" }
  | { readonly kind: "group" | "ahead" | "notAhead"; readonly options: Alternatives };

const CLASSES = new Map(
  Object.entries({
    d: "0-9",
    D: "\\x00-\\x2f\\x3a-\\u{10ffff}",
    w: "0-9A-Z_a-z",
    W: "\\x00-\\x2f\\x3a-\\x40\\x5b-\\x5e\\x60\\x7b-\\u{10ffff}",
    s: "\\t-\\r\\x20\\xa0\\u{1680}\\u{2000}-\\u{200a}\\u{2028}\\u{2029}\\u{202f}\\u{205f}\\u{3000}\\u{feff}",
    S: "\\x00-\\x08\\x0e-\\x1f\\x21-\\x9f\\xa1-\\u{167f}\\u{1681}-\\u{1fff}\\u{200b}-\\u{2027}\\u{202a}-\\u{202e}\\u{2030}-\\u{205e}\\u{2060}-\\u{2fff}\\u{3001}-\\u{fefe}\\u{ff00}-\\u{10ffff}",
  }),
);
const CONTROLS = new Map(Object.entries({ n: "\n", r: "\r", t: "\t", f: "\f", v: "\v", 0: "\0" }));
const MAX_GROUP_DEPTH = 40;

/** Spells one character so that it has no other meaning, in a class or out of one. */
export function escapeCharacter(character: string): string {
  if (!character.isWellFormed()) throw new ConstraintError("half of a surrogate pair cannot be matched");
  return /^[a-z0-9]$/i.test(character) ? character : `\\u{${character.codePointAt(0)?.toString(16)}}`;
}

/** Parses a regular expression as JavaScript and Python write them. */
export function parsePattern(source: string): { options: Alternatives; ignoreCase: boolean } {
  if (source.length > LIMITS.sourceSize) throw new ConstraintError(`it is over ${LIMITS.sourceSize} characters long`);
  let at = 0;
  const take = (sticky: RegExp): string | undefined => {
    sticky.lastIndex = at;
    const found = sticky.exec(source)?.[0];
    at += found?.length ?? 0;
    return found;
  };
  const fail = (problem: string): never => {
    throw new ConstraintError(`${problem} (at character ${at})`);
  };
  const flags = take(/\(\?[isu]+\)/y) ?? "";

  /** One character, or the inside of a class for an escape such as `\d`. */
  function member(): { single: boolean; source: string } {
    const single = (character: string) => ({ single: true, source: escapeCharacter(character) });
    const property = take(/\\[pP]\{[\w=]+\}/y);
    if (property) return { single: false, source: property };
    const pair = take(/\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}/y);
    if (pair) return single(JSON.parse(`"${pair}"`));
    const code = take(/\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[ux]\{(?:10|0?[0-9a-fA-F])?[0-9a-fA-F]{1,4}\})/y);
    if (code) return single(String.fromCodePoint(Number.parseInt(code.slice(2).replace("{", ""), 16)));
    const isEscaped = take(/\\/y);
    const character = take(/./suy) ?? fail("the pattern ends too soon");
    if (!isEscaped || !/[a-z0-9]/i.test(character)) return single(character);
    const named = CLASSES.get(character);
    if (named) return { single: false, source: named };
    const what = /[1-9k]/.test(character) ? "the backreference" : "the escape";
    return single(CONTROLS.get(character) ?? fail(`${what} \\${character} is not supported`));
  }

  function characterClass(): string {
    if (take(/\^\]/y)) return "[\\x00-\\u{10ffff}]";
    let inside = take(/\^/y) ?? "";
    do {
      if (take(/\[:\w+:\]/y)) fail("POSIX classes are not supported");
      const first = member();
      inside += first.source;
      if (first.single && take(/-(?!\]|\\[dDwWsSpP])/y)) inside += `-${member().source}`;
    } while (!take(/\]/y));
    return `[${inside}]`;
  }

  function atom(depth: number): Atom {
    if (take(/\^|\\A/y)) return { kind: "start" };
    if (take(/\$|\\[Zz]/y)) return { kind: "end" };
    if (take(/\./y)) {
      return { kind: "set", source: flags.includes("s") ? "[\\x00-\\u{10ffff}]" : "[^\\n\\r\\u{2028}\\u{2029}]" };
    }
    if (take(/\[/y)) return { kind: "set", source: characterClass() };
    if (take(/[*+?]/y)) fail("there is nothing to repeat");
    if (take(/\(\?<[=!]/y)) fail("lookbehind is not supported");
    const opener = take(/\((?:\?[:=!]|\?P?<\w+>)?/y);
    if (!opener) {
      const { single, source: inside } = member();
      return { kind: "set", source: single ? inside : `[${inside}]` };
    }
    if (depth >= MAX_GROUP_DEPTH) fail(`groups are nested more than ${MAX_GROUP_DEPTH} deep`);
    const options = alternatives(depth + 1);
    if (!take(/\)/y)) fail("a group is not closed");
    return { kind: opener === "(?=" ? "ahead" : opener === "(?!" ? "notAhead" : "group", options };
  }

  function alternatives(depth: number): Alternatives {
    const options: Alternatives = [];
    do {
      const items: Item[] = [];
      while (at < source.length && source[at] !== "|" && source[at] !== ")") {
        const next = atom(depth);
        const quantifier = take(/[*+?]|\{(?:\d+(?:,\d*)?|,\d+)\}/y) ?? "";
        // Laziness changes which match is found, not whether there is one.
        if (quantifier) take(/\?/y);
        items.push({ ...next, quantifier: quantifier.replace("{,", "{0,") });
      }
      options.push(items);
    } while (take(/\|/y));
    return options;
  }

  const options = alternatives(0);
  if (at < source.length) fail("a group is closed that was not opened");
  return { options, ignoreCase: flags.includes("i") };
}

// Translates a regular expression into a Lark terminal.

import { ConstraintError } from "../constraint-error.ts";
import { type Alternatives, escapeCharacter, type Item, parsePattern } from "./parse-pattern.ts";

/** How a string's characters are written: as they are, or as between the quotes of JSON. */
export type Encoding = "raw" | "json";

/** One character, in the one spelling that patterns are matched against. */
export const CHARACTER: Readonly<Record<Encoding, string>> = {
  raw: "(?s:.)",
  json: String.raw`(?:[^"\\\x00-\x1F\x7F]|\\["\\bfnrt])`,
};

const JSON_ESCAPES = Object.entries({ '"': '"', "\\": "\\", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t" });

/** Where one end of a sequence is: inside the pattern, or at its edge with any text or none beyond. */
type Edge = "inner" | "open" | "closed";

/**
 * Turns a regular expression into the body of a Lark terminal. A schema's pattern may match anywhere in the string;
 * with `whole`, it must match all of it. Lookaheads at the very start, as zod writes them, become intersections.
 */
export function patternTerminal(source: string, encoding: Encoding, whole = false): string {
  const { options, ignoreCase } = parsePattern(source);
  const anything = `${CHARACTER[encoding]}*`;

  function writeSet(set: string): string {
    const cased = (regex: string): string => (ignoreCase ? `(?i:${regex})` : regex);
    if (encoding === "raw" || /^[a-z0-9]$/i.test(set)) return cased(set);
    const members = compileSet(set);
    const escapes = JSON_ESCAPES.filter(([character]) => members.test(character)).map(([, letter]) => letter);
    const unescaped = cased(String.raw`[${set}&&[^"\\\x00-\x1F\x7F]]`);
    return escapes.length === 0 ? unescaped : `(?:${unescaped}|\\\\[${escapes.map(escapeCharacter).join("")}])`;
  }

  function writeSequence(all: Item[], before: Edge, after: Edge): string {
    const items = [...all];
    let [left, right] = [before, after];
    for (; left !== "inner" && items[0]?.kind === "start"; left = "closed") items.shift();
    for (; right !== "inner" && items.at(-1)?.kind === "end"; right = "closed") items.pop();
    // A group at an edge takes the edge over, since it may hold the anchor: `^a$|(^b$)`.
    const takesEdge = (item: Item | undefined): boolean => item?.kind === "group" && item.quantifier === "";
    const written = items.map((item, index) => {
      if (item.kind === "set") return writeSet(item.source) + item.quantifier;
      if (item.kind !== "group") throw new ConstraintError("an anchor or a lookahead is supported only at the edge");
      const isFirst = takesEdge(item) && index === 0;
      const isLast = takesEdge(item) && index === items.length - 1;
      return write(item.options, isFirst ? left : "inner", isLast ? right : "inner") + item.quantifier;
    });
    const pad = (edge: Edge, item: Item | undefined): string => (edge === "open" && !takesEdge(item) ? anything : "");
    return pad(left, items[0]) + written.join("") + pad(right, items.at(-1));
  }

  function write(alternatives: Alternatives, before: Edge, after: Edge): string {
    return `(?:${alternatives.map((items) => writeSequence(items, before, after)).join("|")})`;
  }

  const conditions: string[] = [];
  const [only] = options;
  if (only && options.length === 1 && (whole || only[0]?.kind === "start")) {
    const index = only[0]?.kind === "start" ? 1 : 0;
    for (let item = only[index]; item?.kind === "ahead" || item?.kind === "notAhead"; item = only[index]) {
      conditions.push(`${item.kind === "ahead" ? "" : "~"}/${write(item.options, "closed", "open")}/`);
      only.splice(index, 1);
    }
  }
  const edge = whole ? "closed" : "open";
  return `(${[`/${write(options, edge, edge)}/`, ...conditions].join(" & ")})`;
}

function compileSet(set: string): RegExp {
  try {
    return new RegExp(set, "u");
  } catch {
    throw new ConstraintError("a character class has a backward range or an unknown property");
  }
}

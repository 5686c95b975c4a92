// Translates GBNF into Lark.

import { ConstraintError } from "./constraint-error.ts";
import { Lark, literal, sequence } from "./lark.ts";
import { LIMITS } from "./limits.ts";
import { patternTerminal } from "./regex/pattern.ts";

type Choice = Element[][];
type Element = { readonly suffix: string } & (
  | { readonly kind: "text"; readonly lark: string }
  | { readonly kind: "rule"; readonly name: string }
  | { readonly kind: "group"; readonly choice: Choice }
);

const TOKEN = /\s+|#.*|::=|[\w-]+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\[(?:\\.|[^\]\\])*\]|\{[\d\s,]+\}|[\s\S]/g;
const ESCAPE = /\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)/g;
const CONTROLS: Readonly<Record<string, string>> = { "\\n": "\n", "\\r": "\r", "\\t": "\t" };
const MAX_GROUP_DEPTH = 24;

const unescaped = (text: string): string =>
  text.replace(ESCAPE, (found) =>
    found.length > 2 ? String.fromCodePoint(Number.parseInt(found.slice(2), 16)) : (CONTROLS[found] ?? found.slice(1)),
  );

/** Whether a grammar is in the `name ::= ...` notation of llama.cpp and xgrammar. */
export const isGbnf = (source: string): boolean => /^[ \t]*[\w-]+\s*::=/m.test(source);

function tokenize(source: string): string[] {
  const tokens: string[] = [];
  for (const { 0: token, index } of source.matchAll(TOKEN)) {
    // Going on would search the rest of the source again from each later one.
    if (/^["'[]$/.test(token)) {
      const place = JSON.stringify(source.slice(index, index + 20));
      throw new ConstraintError(`the grammar has a syntax error at ${place}: the ${token} is not closed`);
    }
    if (!/^[\s#]/.test(token)) tokens.push(token);
  }
  return tokens;
}

function parse(source: string): Map<string, Choice> {
  const tokens = tokenize(source);
  let at = 0;
  const fail = (): never => {
    throw new ConstraintError(
      `the grammar has a syntax error at ${JSON.stringify(tokens.slice(at - 1, at + 4).join(" "))}`,
    );
  };

  function element(depth: number): Element {
    const token = tokens[at++] ?? "";
    const suffix = (): string => (/^[*+?]$|^\{./.test(tokens[at] ?? "") ? (tokens[at++] ?? "").replace(/\s/g, "") : "");
    if (/^["']./s.test(token)) return { kind: "text", lark: literal(unescaped(token.slice(1, -1))), suffix: suffix() };
    if (/^\[.|^\.$/s.test(token)) {
      const set = token.replace(/\\U([0-9a-fA-F]{8})/g, (_, code: string) => `\\u{${code.slice(2)}}`);
      return { kind: "text", lark: patternTerminal(`(?s)${set}`, "raw", true), suffix: suffix() };
    }
    if (/^[\w-]/.test(token)) return { kind: "rule", name: token, suffix: suffix() };
    if (token !== "(" || depth >= MAX_GROUP_DEPTH) fail();
    const inner = choice(depth + 1);
    return tokens[at++] === ")" ? { kind: "group", choice: inner, suffix: suffix() } : fail();
  }

  function choice(depth: number): Choice {
    const options: Choice = [[]];
    while (at < tokens.length && tokens[at] !== ")" && tokens[at + 1] !== "::=") {
      if (tokens[at] === "|") {
        at++;
        options.push([]);
      } else options.at(-1)?.push(element(depth));
    }
    return options;
  }

  const rules = new Map<string, Choice>();
  while (at < tokens.length) {
    const name = tokens[at++] ?? "";
    if (tokens[at++] !== "::=") fail();
    rules.set(name, choice(0));
  }
  return rules;
}

const usesOf = (choice: Choice): string[] =>
  choice
    .flat()
    .flatMap((item) => (item.kind === "rule" ? item.name : item.kind === "group" ? usesOf(item.choice) : []));

/** Whether some text fits a choice, given the rules that some text is known to fit. */
const canEnd = (choice: Choice, finite: ReadonlySet<string>): boolean =>
  choice.some((items) =>
    items.every((item) => {
      if (item.kind === "text" || /^(?:[*?]|\{[0,])/.test(item.suffix)) return true;
      return item.kind === "rule" ? finite.has(item.name) : canEnd(item.choice, finite);
    }),
  );

/** The least fixed point: adds each name that qualifies, given those found so far, until no more do. */
function closure(names: readonly string[], qualifies: (name: string, found: Set<string>) => unknown): Set<string> {
  const found = new Set<string>();
  // Rules mostly use the ones below them.
  for (let pending = names.toReversed(), before = -1; found.size > before; ) {
    before = found.size;
    pending = pending.filter((name) => !(qualifies(name, found) && found.add(name)));
  }
  return found;
}

/** The rule, if any, with which each alternative starts, at any depth of groups. */
const leadersOf = (choice: Choice): string[] =>
  choice.flatMap((items) =>
    items.flatMap((item, index) =>
      item.kind === "group" ? leadersOf(item.choice) : item.kind === "rule" && index === 0 ? item.name : [],
    ),
  );

const alternativesOf = (choice: Choice): number =>
  choice.flat().reduce((sum, item) => sum + (item.kind === "group" ? alternativesOf(item.choice) : 0), choice.length);

/** llguidance pairs each way to end a rule with each place that waits for it, in cubic time and with no limit. */
function checkAmbiguity(rules: ReadonlyMap<string, Choice>, regular: ReadonlySet<string>): void {
  const ways = new Map([...rules].map(([name, choice]) => [name, regular.has(name) ? 0 : alternativesOf(choice)]));
  const pairs = [...rules.values()].flatMap(leadersOf).reduce((sum, name) => sum + (ways.get(name) ?? 0), 0);
  if (pairs <= LIMITS.ambiguity) return;
  throw new ConstraintError(
    `too many alternatives start with a recursive rule that has many of its own: they make ${pairs} pairs, and the limit is ${LIMITS.ambiguity}`,
  );
}

/**
 * Turns GBNF into Lark. Whatever does not recurse becomes a terminal: llguidance runs a terminal as an automaton,
 * and would run out of steps if it had to parse every character of every token.
 */
export function gbnfToLark(source: string): string {
  const rules = parse(source);
  const uses = new Map([...rules].map(([name, choice]) => [name, usesOf(choice)]));
  const missing = ["root", ...[...uses.values()].flat()].find((name) => !rules.has(name));
  if (missing) throw new ConstraintError(`the grammar has no rule named ${JSON.stringify(missing)}`);

  const regular = closure([...uses.keys()], (name, found) => uses.get(name)?.every((other) => found.has(other)));
  const finite = closure([...rules.keys()], (name, found) => canEnd(rules.get(name) ?? [], found));
  if (!finite.has("root")) throw new ConstraintError("the grammar recurses without end, so no text satisfies it");
  checkAmbiguity(rules, regular);
  const names = new Map([...rules.keys()].map((name, index) => [name, `${regular.has(name) ? "G" : "g"}${index}`]));
  const lark = new Lark();

  function write(choice: Choice, inTerminal: boolean): string {
    const writeElement = (item: Element): string => {
      const isRegular = usesOf([[item]]).every((name) => regular.has(name));
      const atom =
        item.kind === "text"
          ? item.lark
          : item.kind === "rule"
            ? names.get(item.name)
            : `(${write(item.choice, isRegular)})`;
      return isRegular && !inTerminal ? lark.terminal(atom + item.suffix) : atom + item.suffix;
    };
    return choice.map((items) => sequence(...items.map(writeElement))).join(" | ");
  }

  for (const [name, choice] of rules) lark.define(names.get(name) ?? "", write(choice, regular.has(name)));
  return lark.finish(names.get("root") ?? "");
}

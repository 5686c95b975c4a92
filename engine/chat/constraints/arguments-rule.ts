// The grammar rule for a tool call's arguments, in the family's notation.

import { EMPTY, literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { type KeyPolicy, membersRule } from "../../grammar/rules/members.ts";
import { bracesNotation, jsonNotation, SPACE } from "../../grammar/rules/notation.ts";
import { stringsBody } from "../../grammar/rules/scalars.ts";
import { ValueRules } from "../../grammar/rules/value-rules.ts";
import { isFreeString, kindOf, type Shape, unfold } from "../../grammar/shape.ts";
import type { ArgumentSyntax, TaggedArguments } from "../syntax.ts";
import { type Gaps, partsRule } from "./parts-rule.ts";

/** Gives the rule for the arguments that fit a shape. Only JSON is ever held to the order of a schema's keys. */
export type ArgumentsRule = (shape: Shape, inOrder: boolean) => string;

// A function is seldom ready for an argument that it did not list, so the model is not invited to make one up.
const ANY_ORDER: KeyPolicy = { anyOrder: true, allowsUnlisted: false };
const IN_ORDER: KeyPolicy = { anyOrder: false, allowsUnlisted: false };

export function argumentsRule(free: FreeText, syntax: ArgumentSyntax, gaps: Gaps): ArgumentsRule {
  if (syntax.kind === "tagged") return taggedRule(free, syntax, gaps);
  const notation = syntax.kind === "json" ? jsonNotation(free) : bracesNotation(free, syntax.quote);
  const unordered = new ValueRules(free.lark, notation, ANY_ORDER);
  const ordered = syntax.kind === "json" ? new ValueRules(free.lark, notation, IN_ORDER) : unordered;
  return (shape, inOrder) => (inOrder ? ordered : unordered).ruleFor(shape);
}

const PYTHON_WORDS = new Map<unknown, string>([
  [true, '"True"'],
  [false, '"False"'],
  [null, '"None"'],
]);

function taggedRule(free: FreeText, syntax: TaggedArguments, gaps: Gaps): ArgumentsRule {
  const { lark } = free;
  const { valueEnd } = syntax;
  const [keyEnd, ...beforeValue] = syntax.afterKey;
  // A JSON string has no line break, so it cannot hold a delimiter that stands on its own line.
  const notation = jsonNotation(free, SPACE, valueEnd.ownLine ? undefined : valueEnd.tag);
  const json = new ValueRules(lark, notation, ANY_ORDER);

  function value({ options }: Shape): string {
    // Any text is a string, and the parser picks a better type where there is one.
    if (options.some(isFreeString)) return free.until(valueEnd);
    const strings = stringsBody(options, "raw");
    const rules = strings ? [free.closed(strings, valueEnd)] : [];
    const others = options.filter((option) => kindOf(option) !== "string");
    if (others.length > 0) {
      const words = others.flatMap((option) => (option.kind === "constant" && PYTHON_WORDS.get(option.value)) || []);
      rules.push(sequence(oneOf([json.ruleFor({ options: others }), ...words]), free.closer(valueEnd)));
    }
    return oneOf(rules);
  }

  const [before, between, after] = [syntax.beforeKey, beforeValue, syntax.afterValue].map((parts) =>
    lark.rule(partsRule(free, parts, gaps)),
  );
  const member = (key: string, shape: Shape): string =>
    `${before} ${key} ${between} ${lark.rule(value(shape))} ${after}`;

  return (shape) => {
    const objects = shape.options.map(unfold).filter((option) => option.kind === "object");
    const rules = objects.map((option) => {
      const { rule, mayBeEmpty } = membersRule(lark, option, {
        encoding: "raw",
        separator: "",
        ...ANY_ORDER,
        named: (name, inner) => member(sequence(literal(name), free.tag(keyEnd)), inner),
        other: (body, inner) =>
          member(sequence(lark.terminal(`/[^\\n<>]+/${body ? ` & ${body}` : ""}`), free.tag(keyEnd)), inner),
      });
      return rule === undefined ? EMPTY : mayBeEmpty ? optional(rule) : rule;
    });
    return lark.rule(rules.join(" | "));
  };
}

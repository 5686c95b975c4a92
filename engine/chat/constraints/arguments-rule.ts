// The grammar rule for a tool call's arguments, in the family's notation, and the call's tail.

import { literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { membersRule } from "../../grammar/rules/members.ts";
import { jsonNotation } from "../../grammar/rules/notation.ts";
import { ValueRules } from "../../grammar/rules/value-rules.ts";
import { type Shape, unfold } from "../../grammar/shape.ts";
import type { CallSyntax } from "../syntax.ts";
import { elementsRule } from "./elements-rule.ts";
import { ANY_ORDER, IN_ORDER, looseBracesNotation, pythonNotation } from "./notations.ts";
import { type Gaps, partsRule } from "./parts-rule.ts";
import { TaggedRules } from "./tagged-rule.ts";

export interface Demands {
  readonly isEnforced: boolean;
  /** Only JSON is ever held to the order of a schema's keys. */
  readonly inOrder: boolean;
}

/** Gives the rule for the arguments that fit a shape, and the tail after them. */
export type ArgumentsRule = (shape: Shape, demands: Demands) => string;

/** `names` are the tools that may be called. Tools that share a shape share a rule. */
export function argumentsRule(free: FreeText, calls: CallSyntax, gaps: Gaps, names: readonly string[]): ArgumentsRule {
  const write = writerOf(free, calls, gaps, names);
  const written = new Map<Shape, string>();
  return (shape, demands) => {
    const rule = (!demands.isEnforced && written.get(shape)) || write(shape, demands);
    if (!demands.isEnforced) written.set(shape, rule);
    return rule;
  };
}

function writerOf(free: FreeText, calls: CallSyntax, gaps: Gaps, names: readonly string[]): ArgumentsRule {
  const { lark } = free;
  const syntax = calls.arguments;
  if (syntax.kind === "tagged") {
    const rules = new TaggedRules(free, calls, syntax, gaps, names);
    return (shape, { isEnforced }) => rules.ruleFor(shape, isEnforced);
  }
  const withTail = (rule: string): string => sequence(rule, lark.rule(partsRule(free, calls.tail, gaps)));
  if (syntax.kind === "python" || syntax.kind === "elements") {
    const ruleFor = syntax.kind === "python" ? keywordsRule(free) : elementsRule(free, syntax.prefix);
    return (shape) => withTail(ruleFor(shape));
  }
  const notation = syntax.kind === "json" ? jsonNotation(free) : looseBracesNotation(free, syntax.quote);
  const unordered = new ValueRules(lark, notation, ANY_ORDER);
  const ordered = syntax.kind === "json" ? new ValueRules(lark, notation, IN_ORDER) : unordered;
  return (shape, { inOrder }) => withTail((inOrder ? ordered : unordered).ruleFor(shape));
}

const KEYWORD = String.raw`[^ \t\r\n{}\[\](),:<="']+`;

/** Python's keyword arguments and the parenthesis after them. The one before them ends the call's head. */
function keywordsRule(free: FreeText): (shape: Shape) => string {
  const { lark } = free;
  const notation = pythonNotation(free);
  const values = new ValueRules(lark, notation, ANY_ORDER);
  const { space } = notation;
  const member = (key: string, value: Shape): string => `${key} " "? "=" " "? ${values.ruleFor(value)}`;
  return (shape) => {
    const objects = shape.options.map(unfold).filter((option) => option.kind === "object");
    const rules = objects.map((option) => {
      const { rule, mayBeEmpty } = membersRule(lark, option, {
        encoding: "raw",
        separator: notation.comma,
        ...ANY_ORDER,
        named: (name, value) =>
          member(new RegExp(`^${KEYWORD}$`).test(name) ? literal(name) : notation.key(name), value),
        other: (body, value) => member(lark.terminal(`/${KEYWORD}/${body ? ` & ${body}` : ""}`), value),
      });
      return sequence(rule === undefined ? "" : mayBeEmpty ? optional(rule, space) : sequence(rule, space), '")"');
    });
    return lark.rule(sequence(space, oneOf(rules)));
  };
}

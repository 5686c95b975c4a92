// The grammar rule for arguments that are nested XML elements, each tag behind a prefix.

import { distinctConstants } from "../../grammar/constants.ts";
import { EMPTY, literal, oneOf, optional, repeat, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { membersRule } from "../../grammar/rules/members.ts";
import { jsonNotation } from "../../grammar/rules/notation.ts";
import { stringsBody } from "../../grammar/rules/scalars.ts";
import { uniqueItemsRule } from "../../grammar/rules/unique-items.ts";
import { ValueRules } from "../../grammar/rules/value-rules.ts";
import {
  type ArrayOption,
  isFreeString,
  isInhabited,
  kindOf,
  type ObjectOption,
  type Shape,
  unfold,
} from "../../grammar/shape.ts";
import { ANY_ORDER } from "./notations.ts";

const ANY_NAME = "/[^\\n<>\\/][^\\n<>]*/";

/**
 * Gives the rule for the elements of a call. Every rule here ends with the prefix of the tag that follows it, because
 * raw text is only known to end there. So the call's head ends with the prefix, and its tail begins without.
 */
export function elementsRule(free: FreeText, prefix: string): (shape: Shape) => string {
  const { lark } = free;
  const scalars = new ValueRules(lark, jsonNotation(free), ANY_ORDER);
  // In ordinary tokens the prefix ends text lazily, and a lazy lexeme yields only to another.
  const next = free.isMarker(prefix) ? free.tag(prefix) : lark.lazy(literal(prefix));
  const names = new Map<Shape, string>();
  const pending: [name: string, shape: Shape][] = [];

  /** Shapes are queued, so that a deep or cyclic one needs no recursion. */
  function refer(shape: Shape): string {
    const name = names.get(shape) ?? lark.reserve();
    if (!names.has(shape)) pending.push([name, shape]);
    names.set(shape, name);
    return name;
  }

  const element = (name: string, value: Shape): string =>
    sequence(literal(`<${name}>`), refer(value), literal(`</${name}>`), next);

  function members(option: ObjectOption): string {
    const { rule, mayBeEmpty } = membersRule(lark, option, {
      encoding: "raw",
      separator: "",
      ...ANY_ORDER,
      named: element,
      other: (body, value) => {
        const open = lark.terminal(`"<" (${ANY_NAME}${body ? ` & ${body}` : ""}) ">"`);
        return sequence(open, refer(value), lark.terminal(`"</" ${ANY_NAME} ">"`), next);
      },
    });
    return rule === undefined ? EMPTY : mayBeEmpty ? optional(rule) : rule;
  }

  function items(option: ArrayOption): string {
    const { prefix: listed, items: rest, least, most } = option;
    if (option.isUnique) {
      const values = distinctConstants(rest.options).map((value) => lark.rule(element("item", { options: [value] })));
      const rule = uniqueItemsRule(lark, values, option, "");
      return rule === undefined ? EMPTY : least === 0 ? optional(rule) : rule;
    }
    const count = listed.findIndex((shape) => !isInhabited(shape));
    const first = count < 0 ? listed : listed.slice(0, count);
    const hasMore = count < 0 && isInhabited(rest) && most > first.length;
    const more = hasMore ? repeat(element("item", rest), Math.max(0, least - first.length), most - first.length) : "";
    const join = (after: string, shape: Shape, index: number): string =>
      lark.rule((index < least ? sequence : optional)(element("item", shape), after));
    return sequence(first.reduceRight(join, more));
  }

  function content({ options }: Shape): string {
    const rules = options.map(unfold).flatMap((option) => {
      if (option.kind === "object") return sequence(next, members(option));
      return option.kind === "array" ? sequence(next, items(option)) : [];
    });
    const strings = stringsBody(options, "raw");
    const words = options.filter((option) => !["string", "object", "array"].includes(kindOf(option)));
    if (options.some(isFreeString)) return [...rules, free.until({ tag: prefix })].join(" | ");
    if (strings) rules.push(free.closed(strings, { tag: prefix }));
    if (words.length > 0) rules.push(sequence(scalars.ruleFor({ options: words }), next));
    // The template writes nothing for null.
    if (words.some((option) => kindOf(option) === "null")) rules.push(next);
    return rules.join(" | ");
  }

  return (shape) => {
    const rule = oneOf(
      shape.options.map(unfold).flatMap((option) => (option.kind === "object" ? members(option) : [])),
    );
    for (let job = pending.pop(); job; job = pending.pop()) lark.define(job[0], content(job[1]));
    return lark.rule(rule);
  };
}

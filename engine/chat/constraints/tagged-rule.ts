// The grammar rule for XML-like arguments and the call's tail.

import { ANY_TEXT, EMPTY, literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { membersRule, otherKeys } from "../../grammar/rules/members.ts";
import { stringsBody } from "../../grammar/rules/scalars.ts";
import { ValueRules } from "../../grammar/rules/value-rules.ts";
import { isFreeString, isInhabited, kindOf, type ObjectOption, type Shape, unfold } from "../../grammar/shape.ts";
import { atFirstMarker, isCompound } from "../split-tag.ts";
import { beginnings, type CallSyntax, gap, type TaggedArguments } from "../syntax.ts";
import { ANY_ORDER, pythonNotation } from "./notations.ts";
import { type Gaps, partsRule, tagRule } from "./parts-rule.ts";
import { rawValueRules } from "./raw-value-rule.ts";

/** A rule's parameter has this many bits, and each remembers that one key has been written. */
const MAX_KEYS = 64;

const objectsOf = (shape: Shape): ObjectOption[] =>
  shape.options.map(unfold).filter((option) => option.kind === "object");
const isAnyText = (shape: Shape): boolean => shape.options.some(isFreeString);
const declaredIn = ({ properties }: ObjectOption): [string, Shape][] =>
  [...properties].filter(([, value]) => isInhabited(value));

/** The object that a shape is, if the grammar can know at each value which of its keys are left. */
function trackedObject(shape: Shape): ObjectOption | undefined {
  const [option, ...more] = objectsOf(shape);
  const isTracked = option && more.length === 0 && option.properties.size <= MAX_KEYS && option.most === Infinity;
  return isTracked && option.least <= option.required.size ? option : undefined;
}

/** Under an enforced schema, the keys whose values may be any text with no closer. */
export function unclosedKeys(shape: Shape): Set<string> {
  const option = trackedObject(shape);
  return new Set(option ? declaredIn(option).flatMap(([name, value]) => (isAnyText(value) ? name : [])) : []);
}

export class TaggedRules {
  readonly #values: ValueRules;
  readonly #tail: string;
  readonly #beforeKey: string;
  readonly #beforeValue: string;
  /** Never only the usual gap: other whitespace would make data of the closer before it. */
  readonly #afterValue: string;

  constructor(
    private readonly free: FreeText,
    private readonly calls: CallSyntax,
    private readonly syntax: TaggedArguments,
    gaps: Gaps,
    private readonly names: readonly string[],
  ) {
    const { lark, vocabulary } = free;
    const { marker = syntax.valueEnd } = atFirstMarker(syntax.valueEnd, vocabulary);
    this.#values = new ValueRules(lark, pythonNotation(free, marker), ANY_ORDER);
    this.#tail = lark.rule(partsRule(free, calls.tail, gaps));
    this.#beforeKey = tagRule(free, syntax.beforeKey);
    this.#beforeValue = lark.rule(partsRule(free, syntax.afterKey.slice(1), gaps));
    this.#afterValue = partsRule(free, [gap(syntax.afterValue)], "bounded");
  }

  ruleFor(shape: Shape, isEnforced: boolean): string {
    const tracked = trackedObject(shape);
    if (tracked) return this.#tracked(tracked, isEnforced);
    const { lark } = this.free;
    const member = (key: string, value: Shape): string => sequence(this.#beforeKey, key, this.#closedValue(value));
    const rules = objectsOf(shape).map((option) => {
      const { rule, mayBeEmpty } = membersRule(lark, option, {
        encoding: "raw",
        separator: "",
        ...ANY_ORDER,
        named: (name, value) => member(this.#key(name), value),
        other: (body, value) => member(this.#otherKey(body), value),
      });
      return rule === undefined ? EMPTY : mayBeEmpty ? optional(rule) : rule;
    });
    return lark.rule(sequence(oneOf(rules), this.#tail));
  }

  /** Each key at most once, in any order. A value with no closer runs into the next key's tag, or into the tail. */
  #tracked(option: ObjectOption, isEnforced: boolean): string {
    const { free, calls, syntax, names } = this;
    const { lark } = free;
    const isRequired = ([name]: [string, Shape]): number => Number(option.required.has(name));
    const declared = declaredIn(option).sort((a, b) => isRequired(b) - isRequired(a));
    const others =
      option.isListed && declared.length > 0 ? [] : option.others.filter(({ value }) => isInhabited(value));
    if (declared.length + others.length === 0) return this.#tail;

    const required = declared.filter(isRequired).length;
    const whenWhole = required > 0 ? ` %if is_ones([0:${required}])` : "";
    const whenKeyLeft = ` %if not(is_ones([0:${declared.length}]))`;
    const keys = declared.flatMap(([name]) => this.#spellings(name));
    const raw = rawValueRules(free, { calls, syntax, names, isEnforced, keys });
    const [next, known, text] = [lark.reserve(), lark.reserve(), lark.reserve()];

    const unknown = others.map(({ pattern, value }) => {
      const key = this.#otherKey(otherKeys(option, pattern, "raw"));
      return isEnforced ? `${key} ${this.#closedValue(value)} ${next}::_` : `${key} ${text}::_`;
    });
    const members = declared.map(([name, value], bit) => {
      const rest = isAnyText(value) ? text : `${this.#boundValue(value, others.length === 0)} ${next}`;
      return `${this.#key(name)} ${rest}::set_bit(${bit}) %if bit_clear(${bit})`;
    });
    const afterKeyTag = (tag: string, anyKey: boolean): string[] => [
      ...(members.length > 0 ? [`${tag} ${known}::_${whenKeyLeft}`] : []),
      ...(anyKey ? unknown.map((member) => `${tag} ${member}${whenWhole}`) : []),
    ];
    if (members.length > 0) lark.define(`${known}::_`, members.join(" | "));
    lark.define(`${next}::_`, [...afterKeyTag(this.#beforeKey, true), this.#tail + whenWhole].join(" | "));
    const restOfTail = partsRule(free, beginnings(calls.tail)[0]?.rest ?? [], "bounded");
    const endings = [
      `${raw.closed} ${this.#afterValue} ${next}::_`,
      ...(raw.toTail ? [`${raw.toTail} ${restOfTail}${whenWhole}`] : []),
      ...(raw.toKey ? afterKeyTag(raw.toKey, isCompound(syntax.beforeKey, free.vocabulary)) : []),
    ];
    lark.define(`${text}::_`, endings.join(" | "));
    return lark.rule(`${next}::0x0`);
  }

  #spellings(name: string): string[] {
    return this.syntax.afterKey[0].startsWith('"') ? [name] : [name, `"${name}"`];
  }

  #key(name: string): string {
    return this.#keyed(oneOf(this.#spellings(name).map(literal)));
  }

  #otherKey(body: string | undefined): string {
    const key = `(/[^\\n<>"]+/${body ? ` & ${body}` : ""})`;
    const mayBeQuoted = this.#spellings("").length > 1;
    return this.#keyed(mayBeQuoted ? `${key} | "\\"" ${key} "\\""` : key);
  }

  /** The text that ends a key is in the key's lexeme, or a value that might resume there would swallow the key. */
  #keyed(body: string): string {
    const { free } = this;
    const [keyEnd] = this.syntax.afterKey;
    if (free.isMarker(keyEnd)) return sequence(free.lark.terminal(body), free.tag(keyEnd), this.#beforeValue);
    return sequence(free.lark.terminal(`(${body}) ${literal(keyEnd)}`), this.#beforeValue);
  }

  #closedValue(shape: Shape): string {
    const { free, calls, syntax, names } = this;
    if (!isAnyText(shape)) return this.#boundValue(shape, false);
    const { closed } = rawValueRules(free, { calls, syntax, names, isEnforced: true, keys: undefined });
    return sequence(closed, this.#afterValue);
  }

  /** A value that its schema narrows, with its closer. A whole JSON value plainly ends, so it may do without. */
  #boundValue({ options }: Shape, mayBeUnclosed: boolean): string {
    const { free } = this;
    const { lark } = free;
    const { valueEnd, padded, afterValue } = this.syntax;
    const closer = tagRule(free, valueEnd);
    const strings = stringsBody(options, "raw");
    const others = options.filter((option) => kindOf(option) !== "string");
    const rules: string[] = [];
    if (strings && padded) {
      // The parser takes one newline from each end, so a string that has its own must be padded as well.
      const [body, bare] = [`${strings} "\\n"`, `(${strings} & ~(${ANY_TEXT} "\\n"))`];
      const onLine = `((${body} | ${bare}) & ~("\\n" ${ANY_TEXT}))`;
      rules.push(`"\\n" ${this.#closedText(oneOf([body, bare]))}`, this.#closedText(onLine));
    } else if (strings) rules.push(this.#closedText(strings));
    if (others.length > 0) {
      const endings = padded ? [closer, `"\\n" ${closer} ${optional(this.#afterValue, closer)}`] : [closer];
      const value = sequence(padded ? '"\\n"?' : "", this.#values.ruleFor({ options: others }));
      rules.push(sequence(value, oneOf(endings)));
      if (mayBeUnclosed && !strings) {
        const unclosed = sequence(value, afterValue && literal(afterValue));
        return lark.rule(`${oneOf(rules)} ${this.#afterValue} | ${unclosed}`);
      }
    }
    return lark.rule(sequence(oneOf(rules), this.#afterValue));
  }

  /** A terminal's body and then the closer, with no earlier closer hidden in it. */
  #closedText(body: string): string {
    const { free, syntax } = this;
    const { lead, marker, rest } = atFirstMarker(syntax.valueEnd, free.vocabulary);
    const own = syntax.wrapper ? `(${body} & ~(${literal(syntax.wrapper[0])} ${ANY_TEXT}))` : body;
    if (marker === undefined) return free.closed(own, { tag: lead });
    return sequence(
      free.lark.terminal(sequence(own, lead && literal(lead))),
      ...[marker, ...rest].map((tag) => free.tag(tag)),
    );
  }
}

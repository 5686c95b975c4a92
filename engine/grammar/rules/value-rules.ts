// Writes the grammar rules for a shape.

import { distinctConstants, spellingsOf } from "../constants.ts";
import { type Lark, literal, oneOf, optional, repeat, sequence } from "../lark.ts";
import {
  type ArrayOption,
  isFreeString,
  isInhabited,
  type ObjectOption,
  type Option,
  type Shape,
  unfold,
} from "../shape.ts";
import { type KeyPolicy, membersRule } from "./members.ts";
import type { Notation } from "./notation.ts";
import { numberRule, stringsBody } from "./scalars.ts";
import { uniqueItemsRule } from "./unique-items.ts";

/**
 * Writes the rules for shapes in one notation. llguidance's `%json` would do for plain JSON, but it fixes the order
 * of keys and keeps markers out of strings.
 */
export class ValueRules {
  readonly #names = new Map<Shape, string>();
  readonly #pending: [name: string, shape: Shape][] = [];

  constructor(
    private readonly lark: Lark,
    private readonly notation: Notation,
    private readonly policy: KeyPolicy,
  ) {}

  ruleFor(shape: Shape): string {
    const rule = this.#refer(shape);
    for (let next = this.#pending.pop(); next; next = this.#pending.pop())
      this.lark.define(next[0], this.#body(next[1]));
    return rule;
  }

  /** Arrays and objects are queued, so that a deep or cyclic shape needs no recursion. */
  #refer(shape: Shape): string {
    let name = this.#names.get(shape);
    if (name) return name;
    if (shape.options.some(({ kind }) => kind === "array" || kind === "object")) {
      name = this.lark.reserve();
      this.#pending.push([name, shape]);
    } else name = this.lark.rule(this.#body(shape));
    this.#names.set(shape, name);
    return name;
  }

  #body({ options }: Shape): string {
    const { notation } = this;
    const strings = stringsBody(options, notation.encoding);
    const rules = options.flatMap((option) => this.#option(unfold(option)) ?? []);
    if (strings) rules.push(notation.string(options.some(isFreeString) ? undefined : strings));
    // One lexeme for them all: as rules, a long enum would overfill the parser.
    const words = options.flatMap((option) => this.#word(option) ?? []);
    if (words.length > 0) rules.push(this.lark.terminal(words.join(" | ")));
    return [...new Set(rules)].join(" | ");
  }

  #option(option: Option): string | undefined {
    if (option.kind === "number") return numberRule(this.lark, option);
    if (option.kind === "array") return this.#array(option);
    return option.kind === "object" ? this.#object(option) : undefined;
  }

  /** A constant that is written without quotes or brackets. */
  #word(option: Option): string | undefined {
    if (option.kind !== "constant") return undefined;
    if (option.value === null) return this.notation.nothing;
    if (this.notation.capitals && typeof option.value === "boolean") return option.value ? "/[Tt]rue/" : "/[Ff]alse/";
    return ["number", "boolean"].includes(typeof option.value)
      ? spellingsOf(option).map(literal).join(" | ")
      : undefined;
  }

  #array(option: ArrayOption): string {
    const { prefix, items, least, most } = option;
    const { comma } = this.notation;
    if (option.isUnique) {
      const values = distinctConstants(items.options).map((constant) => this.#refer({ options: [constant] }));
      return this.#bracketed("[", uniqueItemsRule(this.lark, values, option, comma), least === 0, "]");
    }
    const gap = prefix.findIndex((shape) => !isInhabited(shape));
    const listed = (gap < 0 ? prefix : prefix.slice(0, gap)).map((shape) => this.#refer(shape));
    let rest: string | undefined;
    if (gap < 0 && isInhabited(items) && most > prefix.length) {
      const item = this.#refer(items);
      rest = sequence(
        item,
        repeat(`${comma} ${item}`, Math.max(0, least - prefix.length - 1), most - prefix.length - 1),
      );
    }
    for (const [index, item] of [...listed.entries()].reverse()) {
      const after = rest === undefined ? "" : index + 1 < least ? sequence(comma, rest) : optional(comma, rest);
      rest = this.lark.rule(sequence(item, after));
    }
    return this.#bracketed("[", rest, least === 0, "]");
  }

  #object(option: ObjectOption): string {
    const { notation } = this;
    const { rule, mayBeEmpty } = membersRule(this.lark, option, {
      encoding: notation.encoding,
      separator: notation.comma,
      ...this.policy,
      named: (name, value) => sequence(notation.key(name), notation.colon, this.#refer(value)),
      other: (body, value) => sequence(notation.otherKey(body), notation.colon, this.#refer(value)),
    });
    return this.#bracketed("{", rule, mayBeEmpty, "}");
  }

  #bracketed(open: string, inside: string | undefined, mayBeEmpty: boolean, close: string): string {
    const { space } = this.notation;
    if (inside === undefined) return sequence(literal(open), space, literal(close));
    const filled = sequence(inside, space);
    return sequence(literal(open), space, mayBeEmpty ? optional(filled) : oneOf([filled]), literal(close));
  }
}

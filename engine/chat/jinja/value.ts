// Template values, with Python's truth, equality and order.

import { spend } from "./budget.ts";
import { TemplateError } from "./template-error.ts";
import { isText, plain, type Text, Traced } from "./text.ts";

/** A Python float. A bare `number` is an int, so that `1.0` and `1` print differently. */
export class Float {
  constructor(readonly value: number) {}
}

export class Namespace {
  constructor(readonly fields: Dict) {}
}

/** The `loop` variable. */
export class Loop {
  index = 0;
  constructor(readonly items: readonly Value[]) {}
}

export type Key = string | number;
export type Dict = Map<Key, Value>;
export type Callable = (positional: Value[], named: Dict) => Value;

/** Python's values, as far as chat templates use them. `null` is None, and `undefined` is Jinja's Undefined. */
export type Value =
  undefined | null | boolean | number | bigint | Float | Text | Value[] | Dict | Namespace | Loop | Callable;

export function isTrue(value: Value): boolean {
  if (typeof value !== "object" || value === null) return Boolean(value);
  if (value instanceof Traced) return value.text !== "";
  if (Array.isArray(value)) return value.length > 0;
  if (value instanceof Map) return value.size > 0;
  return value instanceof Float ? value.value !== 0 : true;
}

export function isNumber(value: Value): value is number | bigint | boolean | Float {
  return typeof value === "number" || typeof value === "bigint" || typeof value === "boolean" || value instanceof Float;
}

export function toNumber(value: Value): number {
  if (!isNumber(value)) throw new TemplateError("expected a number");
  return value instanceof Float ? value.value : Number(value);
}

export function toKey(value: Value): Key {
  return isText(value) ? plain(value) : isNumber(value) ? toNumber(value) : Number.NaN;
}

export function equals(left: Value, right: Value): boolean {
  spend(1);
  if (left === right) return true;
  if (isText(left)) return isText(right) && plain(left) === plain(right);
  if (isNumber(left)) return isNumber(right) && toNumber(left) === toNumber(right);
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => equals(item, right[index]));
  }
  if (left instanceof Map && right instanceof Map) {
    return left.size === right.size && left.entries().every(([key, item]) => equals(item, right.get(key)));
  }
  return false;
}

export function compare(left: Value, right: Value): number {
  if (!isText(left) || !isText(right)) return toNumber(left) - toNumber(right);
  return plain(left) < plain(right) ? -1 : Number(plain(left) > plain(right));
}

/** What a `for` loop walks over. */
export function toList(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  if (value instanceof Map) return [...value.keys()];
  if (isText(value)) return [...plain(value)];
  if (value === undefined || value === null) return [];
  throw new TemplateError("cannot loop over a number or a function");
}

export function contains(whole: Value, part: Value): boolean {
  if (isText(whole)) return isText(part) && plain(whole).includes(plain(part));
  if (whole instanceof Map) return whole.has(toKey(part));
  return toList(whole).some((item) => equals(item, part));
}

/** Finds an argument that may be given by position or by name. */
export function argument(positional: Value[], named: Dict, index: number, name: string): Value {
  return index < positional.length ? positional[index] : named.get(name);
}

// Jinja's operators and tests.

import { CHARACTERS_PER_STEP, checkLength, spend } from "./budget.ts";
import { toText } from "./print.ts";
import { TemplateError } from "./template-error.ts";
import { concat, isText, type Text } from "./text.ts";
import { compare, contains, equals, Float, isNumber, type Key, toNumber, type Value } from "./value.ts";

type Operator = (left: Value, right: Value) => Value;

function arithmetic(calculate: (left: number, right: number) => number): Operator {
  return (left, right) => {
    const result = calculate(toNumber(left), toNumber(right));
    return left instanceof Float || right instanceof Float ? new Float(result) : result;
  };
}

const sum = arithmetic((a, b) => a + b);
const product = arithmetic((a, b) => a * b);
const joined: Operator = (left, right) => concat([toText(left), toText(right)]);

function chained(left: Value[], right: Value[]): Value[] {
  checkLength(left.length + right.length);
  return [...left, ...right];
}

export function repeated(text: Text, times: number): Text {
  if (times > 0) spend(times / CHARACTERS_PER_STEP);
  checkLength(times);
  return concat(Array.from({ length: times }, () => text));
}

export const OPERATORS: ReadonlyMap<string, Operator> = new Map(
  Object.entries<Operator>({
    // Python refuses to add a string to anything else. Templates do so by accident, for a tool with no description
    // or an enum with a numeric default, and that should not cost the client its request.
    "+": (left, right) =>
      Array.isArray(left) && Array.isArray(right)
        ? chained(left, right)
        : (isNumber(left) && isNumber(right) ? sum : joined)(left, right),
    "~": joined,
    "-": arithmetic((a, b) => a - b),
    "*": (left, right) => (isText(left) ? repeated(left, toNumber(right)) : product(left, right)),
    "/": (left, right) => new Float(toNumber(left) / toNumber(right)),
    "//": arithmetic((a, b) => Math.floor(a / b)),
    "%": arithmetic((a, b) => a - b * Math.floor(a / b)),
    "**": arithmetic((a, b) => a ** b),
    "==": equals,
    "!=": (left, right) => !equals(left, right),
    "<": (left, right) => compare(left, right) < 0,
    "<=": (left, right) => compare(left, right) <= 0,
    ">": (left, right) => compare(left, right) > 0,
    ">=": (left, right) => compare(left, right) >= 0,
    in: (left, right) => contains(right, left),
    "not in": (left, right) => !contains(right, left),
  }),
);

const isCollection = (value: Value): boolean =>
  value === undefined || isText(value) || Array.isArray(value) || value instanceof Map;

/** What may follow `is`, or name a test in `select` and its kin. */
export const TESTS: ReadonlyMap<string, Operator> = new Map([
  ...OPERATORS,
  ...Object.entries<Operator>({
    defined: (value) => value !== undefined,
    undefined: (value) => value === undefined,
    none: (value) => value === null,
    true: (value) => value === true,
    false: (value) => value === false,
    boolean: (value) => typeof value === "boolean",
    number: isNumber,
    integer: (value) => typeof value === "number" || typeof value === "bigint",
    float: (value) => value instanceof Float,
    string: isText,
    mapping: (value) => value instanceof Map,
    iterable: isCollection,
    sequence: isCollection,
    callable: (value) => typeof value === "function",
    odd: (value) => toNumber(value) % 2 !== 0,
    even: (value) => toNumber(value) % 2 === 0,
    eq: equals,
    equalto: equals,
    ne: (left, right) => !equals(left, right),
  }),
]);

/** What is not known fails only when it is called, as in Jinja: it may sit in a branch for images. */
export function lookUp<Entry>(table: ReadonlyMap<Key, Entry>, name: string, kind: string): Entry | (() => never) {
  const fail = (): never => {
    throw new TemplateError(`the ${kind} "${name}" is not supported`);
  };
  return table.get(name) ?? fail;
}

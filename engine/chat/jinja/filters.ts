// Jinja's filters, as Transformers configures them.

import { fromJsonText } from "./from-json.ts";
import { item, TEXT_METHODS } from "./members.ts";
import { lookUp, repeated, TESTS } from "./operators.ts";
import { toJson, toPlain, toText } from "./print.ts";
import { TemplateError } from "./template-error.ts";
import { concat, isText, join, plain, split, type Text } from "./text.ts";
import {
  argument,
  compare,
  type Dict,
  equals,
  Float,
  isNumber,
  isTrue,
  toList,
  toNumber,
  type Value,
} from "./value.ts";

type Filter = (value: Value, positional: Value[], named: Dict) => Value;

const method =
  (name: string): Filter =>
  (value, positional, named) =>
    lookUp(TEXT_METHODS, name, "method")(toText(value), positional, named);

/** Follows an attribute path such as "function.name". */
const follow = (value: Value, path: Value): Value =>
  path === undefined ? value : toPlain(path).split(".").reduce(item, value);

const caseless = (value: Value): Value => (isText(value) ? plain(value).toLowerCase() : value);
const indentation = (width: Value): string => (isText(width) ? plain(width) : plain(repeated(" ", toNumber(width))));

function sorted(items: Value[], key: (item: Value) => Value, reverse: Value): Value[] {
  return items.toSorted((a, b) => compare(caseless(key(a)), caseless(key(b))) * (isTrue(reverse) ? -1 : 1));
}

function selecting(keep: boolean, byAttribute: boolean): Filter {
  return (value, positional) => {
    const [path, test, operand] = byAttribute ? positional : [undefined, ...positional];
    const passes = test === undefined ? isTrue : lookUp(TESTS, toPlain(test), "test");
    return toList(value).filter((entry) => passes(follow(entry, path), operand) === keep);
  };
}

function length(value: Value): number {
  if (!isText(value)) return toList(value).length;
  return plain(value).length - (plain(value).match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
}

const withDefault: Filter = (value, positional, named) => {
  const missing = isTrue(argument(positional, named, 1, "boolean")) ? !isTrue(value) : value === undefined;
  return missing ? (positional.length > 0 ? positional[0] : "") : value;
};

const numberIn = (value: Value): number => (isNumber(value) ? toNumber(value) : Number(toPlain(value) || Number.NaN));

function parsed(text: string): Value {
  try {
    return fromJsonText(text);
  } catch (error) {
    throw error instanceof SyntaxError ? new TemplateError(`from_json: ${error.message}`) : error;
  }
}

export const FILTERS: ReadonlyMap<string, Filter> = new Map(
  Object.entries<Filter>({
    safe: toText,
    string: toText,
    trim: method("strip"),
    upper: method("upper"),
    lower: method("lower"),
    capitalize: method("capitalize"),
    title: method("title"),
    replace: method("replace"),
    length,
    count: length,
    default: withDefault,
    d: withDefault,
    int: (value, [fallback = 0]) => (Number.isNaN(numberIn(value)) ? fallback : Math.trunc(numberIn(value))),
    float: (value) => new Float(numberIn(value) || 0),
    abs: (value) => (value instanceof Float ? new Float(Math.abs(value.value)) : Math.abs(toNumber(value))),
    list: (value) => [...toList(value)],
    first: (value) => toList(value)[0],
    last: (value) => toList(value).at(-1),
    reverse: (value) => toList(value).toReversed(),
    min: (value) => sorted(toList(value), (entry) => entry, false)[0],
    max: (value) => sorted(toList(value), (entry) => entry, true)[0],
    unique: (value) =>
      toList(value).filter((a, index, all) => all.findIndex((b) => equals(caseless(a), caseless(b))) === index),
    sort: (value, positional, named) =>
      sorted(
        toList(value),
        (entry) => follow(entry, named.get("attribute")),
        argument(positional, named, 0, "reverse"),
      ),
    items: (value) => (value instanceof Map ? [...value] : []),
    dictsort: (value, _, named) =>
      sorted(value instanceof Map ? [...value] : [], (entry) => item(entry, 0), named.get("reverse")),
    select: selecting(true, false),
    reject: selecting(false, false),
    selectattr: selecting(true, true),
    rejectattr: selecting(false, true),
    map: (value, [filter, ...rest], named) =>
      toList(value).map((entry) =>
        filter === undefined
          ? (follow(entry, named.get("attribute")) ?? named.get("default"))
          : lookUp(FILTERS, toPlain(filter), "filter")(entry, rest, named),
      ),
    join: (value, [separator], named) =>
      join(
        toList(value).map((entry) => toText(follow(entry, named.get("attribute")))),
        toText(separator),
      ),
    indent(value, positional, named) {
      const margin = indentation(argument(positional, named, 0, "width") ?? 4);
      const first = isTrue(argument(positional, named, 1, "first"));
      const blank = isTrue(argument(positional, named, 2, "blank"));
      const shift = (line: Text, index: number): Text =>
        (index === 0 ? first : blank || isTrue(line)) ? concat([margin, line]) : line;
      return join(split(toText(value), "\n").map(shift), "\n");
    },
    from_json: (value) => parsed(toPlain(value)),
    // Transformers replaces Jinja's own `tojson` with `json.dumps`.
    tojson(value, positional, named) {
      const indent = argument(positional, named, 1, "indent") ?? undefined;
      return toJson(value, {
        ascii: isTrue(argument(positional, named, 0, "ensure_ascii")),
        indent: indent === undefined ? undefined : indentation(indent),
        separators: toList(argument(positional, named, 2, "separators")).map(toPlain),
        sortKeys: isTrue(argument(positional, named, 3, "sort_keys")),
      });
    },
  }),
);

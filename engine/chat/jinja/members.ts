// Attributes, items, slices and the methods of Python's strings, lists and dicts.

import { toPlain, toText } from "./print.ts";
import { concat, isText, join, mapRuns, plain, split, strip, substring, type Text } from "./text.ts";
import { argument, type Dict, type Key, Loop, Namespace, toKey, toList, toNumber, type Value } from "./value.ts";

type Methods<Self> = ReadonlyMap<Key, (self: Self, positional: Value[], named: Dict) => Value>;
const methods = <Self>(table: Record<string, (self: Self, positional: Value[], named: Dict) => Value>): Methods<Self> =>
  new Map(Object.entries(table));

const optional = (value: Value): string | undefined => (isText(value) ? plain(value) : undefined);
const affixes = (value: Value): string[] => (Array.isArray(value) ? value : [value]).map(toPlain);
const capitalize = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1).toLowerCase();

export const TEXT_METHODS = methods<Text>({
  strip: (self, [characters]) => strip(self, "both", optional(characters)),
  lstrip: (self, [characters]) => strip(self, "left", optional(characters)),
  rstrip: (self, [characters]) => strip(self, "right", optional(characters)),
  startswith: (self, [prefix]) => affixes(prefix).some((affix) => plain(self).startsWith(affix)),
  endswith: (self, [suffix]) => affixes(suffix).some((affix) => plain(self).endsWith(affix)),
  upper: (self) => mapRuns(self, (run) => run.toUpperCase()),
  lower: (self) => mapRuns(self, (run) => run.toLowerCase()),
  capitalize: (self) => mapRuns(self, (run, offset) => (offset === 0 ? capitalize(run) : run.toLowerCase())),
  title: (self) => mapRuns(self, (run) => run.replace(/\p{L}+/gu, capitalize)),
  split: (self, positional, named) =>
    split(
      self,
      optional(argument(positional, named, 0, "sep")),
      toNumber(argument(positional, named, 1, "maxsplit") ?? -1),
    ),
  replace: (self, [old, fresh, limit]) => join(split(self, toPlain(old), toNumber(limit ?? -1)), toText(fresh)),
  join: (self, [items]) => join(toList(items).map(toText), self),
  format(self, positional, named) {
    const parts: Text[] = [];
    let start = 0;
    let unnamed = 0;
    for (const { 0: whole, 1: field, index } of plain(self).matchAll(/\{\{|\}\}|\{(\w*)\}/g)) {
      if (field === undefined) parts.push(substring(self, start, index + 1));
      else
        parts.push(substring(self, start, index), toText(named.get(field) ?? positional[Number(field || unnamed++)]));
      start = index + whole.length;
    }
    return concat([...parts, substring(self, start)]);
  },
});

const DICT_METHODS = methods<Dict>({
  get: (self, [key, fallback = null]) => (self.has(toKey(key)) ? self.get(toKey(key)) : fallback),
  items: (self) => [...self],
  keys: (self) => [...self.keys()],
  values: (self) => [...self.values()],
});

const LIST_METHODS = methods<Value[]>({
  append(self, [item]) {
    self.push(item);
    return null;
  },
  pop: (self, [index]) => self.splice(toNumber(index ?? -1), 1)[0],
});

function bind<Self>(table: Methods<Self>, self: Self, name: Key): Value {
  const method = table.get(name);
  return method && ((positional, named) => method(self, positional, named));
}

function loopField({ index, items }: Loop, name: Key): Value {
  switch (name) {
    case "index":
      return index + 1;
    case "index0":
      return index;
    case "revindex":
      return items.length - index;
    case "revindex0":
      return items.length - index - 1;
    case "first":
      return index === 0;
    case "last":
      return index === items.length - 1;
    case "length":
      return items.length;
    case "previtem":
      return items[index - 1];
    case "nextitem":
      return items[index + 1];
    default:
      return undefined;
  }
}

/** `owner.name`: a method wins over a key, so a parameter named `items` does not hide `.items()`. */
export function attribute(owner: Value, name: Key): Value {
  return owner instanceof Map && DICT_METHODS.has(name) ? bind(DICT_METHODS, owner, name) : item(owner, name);
}

/** `owner[key]`: a key wins over a method. */
export function item(owner: Value, key: Key): Value {
  if (owner instanceof Map) {
    const value = owner.get(key);
    return value === undefined ? bind(DICT_METHODS, owner, key) : value;
  }
  if (owner instanceof Namespace) return owner.fields.get(key);
  if (owner instanceof Loop) return loopField(owner, key);
  if (Array.isArray(owner)) return typeof key === "number" ? owner.at(key) : bind(LIST_METHODS, owner, key);
  if (isText(owner)) return typeof key === "number" ? toList(owner).at(key) : bind(TEXT_METHODS, owner, key);
  return undefined;
}

/** `owner[start:stop:step]`, by code points in a string. */
export function slice(owner: Value, bounds: readonly Value[]): Value {
  const [start, stop, step = 1] = bounds.map((bound) =>
    bound === undefined || bound === null ? undefined : toNumber(bound),
  );
  const items = toList(owner);
  if (step === 1) {
    if (!isText(owner)) return items.slice(start, stop);
    const offset = items.slice(0, start ?? 0).join("").length;
    return substring(owner, offset, offset + items.slice(start, stop).join("").length);
  }
  const mirror = (bound: number | undefined): number | undefined => (bound === undefined ? undefined : -bound - 1);
  const range = step > 0 ? items.slice(start, stop) : items.toReversed().slice(mirror(start), mirror(stop));
  const picked = range.filter((_, index) => index % step === 0);
  return isText(owner) ? picked.join("") : picked;
}

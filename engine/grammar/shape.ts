// The normal form of a JSON schema, from which grammar rules are written, and a validator for it.

import { entriesOf } from "../../common/exact-json.ts";
import type { Json } from "../../common/json.ts";

/**
 * The values that a schema allows, with its references and combinators worked out. A recursive schema gives a
 * cyclic shape. With no options, nothing fits.
 */
export interface Shape {
  options: Option[];
}

export type Option = Constant | NumberOption | StringOption | ArrayOption | ObjectOption;

/** Also stands for null, true and false. */
export interface Constant {
  readonly kind: "constant";
  readonly value: Json;
  /** How the schema wrote a number, if JavaScript would not. A 64-bit id is exact only here. */
  readonly spelling?: string;
}

export interface NumberOption {
  readonly kind: "number";
  readonly type: "number" | "integer";
  readonly minimum?: number;
  readonly maximum?: number;
  readonly exclusiveMinimum?: number;
  readonly exclusiveMaximum?: number;
  readonly multiples: readonly number[];
}

/** Bounds on a length or a count. `most` may be infinite. */
export interface Size {
  readonly least: number;
  readonly most: number;
}

export interface StringOption extends Size {
  readonly kind: "string";
  readonly patterns: readonly string[];
}

export interface ArrayOption extends Size {
  readonly kind: "array";
  readonly prefix: readonly Shape[];
  readonly items: Shape;
  /** Whether no two items may be equal. In a finished shape, the items are then all constants. */
  isUnique?: boolean;
}

export interface ObjectOption extends Size {
  readonly kind: "object";
  readonly properties: Map<string, Shape>;
  readonly required: ReadonlySet<string>;
  /** The values of the keys that `properties` does not name. The last has no pattern, and takes what is left. */
  readonly others: readonly { readonly pattern?: string; value: Shape }[];
  /** Whether the schema says nothing about other keys, so that they are allowed only by default. */
  readonly isListed?: boolean;
  /** The strings that may be keys, if not all. */
  readonly names?: Shape;
}

export type Matches = (pattern: string, text: string) => boolean;

export const isInhabited = (shape: Shape): boolean => shape.options.length > 0;
export const isFreeString = (option: Option): boolean =>
  option.kind === "string" && option.least === 0 && option.most === Infinity && option.patterns.length === 0;

export function typeOf(value: Json): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** The JSON type of an option's values. */
export const kindOf = (option: Option): string => (option.kind === "constant" ? typeOf(option.value) : option.kind);

export function shapeUnderKey(option: ObjectOption, key: string, matches: Matches): Shape {
  const other = (): Shape | undefined =>
    option.others.find(({ pattern }) => pattern === undefined || matches(pattern, key))?.value;
  return option.properties.get(key) ?? other() ?? { options: [] };
}

/** Whether a value fits. Without `matches`, every pattern counts as met. */
export function accepts(shape: Shape, value: Json, matches: Matches = () => true): boolean {
  return shape.options.some((option) => kindOf(option) === typeOf(value) && fits(option, value, matches));
}

function fits(option: Option, value: Json, matches: Matches): boolean {
  if (option.kind === "constant") return canonical(option.value) === canonical(value);
  if (option.kind === "number") return typeof value === "number" && fitsNumber(option, value);
  const isSized = (size: number): boolean => option.least <= size && size <= option.most;
  if (option.kind === "string") {
    const text = String(value);
    return isSized([...text].length) && option.patterns.every((pattern) => matches(pattern, text));
  }
  const entries = Object.entries(value ?? {});
  if (!isSized(entries.length)) return false;
  if (option.kind === "array") {
    if (option.isUnique && new Set(entries.map(([, item]) => canonical(item))).size < entries.length) return false;
    return entries.every(([, item], index) => accepts(option.prefix[index] ?? option.items, item, matches));
  }
  return (
    option.required.isSubsetOf(new Set(entries.map(([key]) => key))) &&
    entries.every(([key]) => !option.names || accepts(option.names, key, matches)) &&
    entries.every(([key, item]) => accepts(shapeUnderKey(option, key, matches), item, matches))
  );
}

function fitsNumber(option: NumberOption, value: number): boolean {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = option;
  const isInRange = minimum <= value && value <= maximum && exclusiveMinimum < value && value < exclusiveMaximum;
  // 0.3 / 0.1 is not quite 3.
  const isMultiple = (step: number): boolean => Math.abs(value / step - Math.round(value / step)) < 1e-9;
  return isInRange && (option.type === "number" || Number.isInteger(value)) && option.multiples.every(isMultiple);
}

/** A text that equal values share, whatever the order of their keys. It takes numbers as doubles. */
function canonical(value: Json): string {
  if (typeOf(value) !== "object" && typeOf(value) !== "array") return JSON.stringify(value);
  const entries = Object.entries(value ?? {}).map(([key, item]) => `${JSON.stringify(key)}:${canonical(item)}`);
  return `${typeOf(value)}(${entries.sort().join()})`;
}

/** A constant array or object as the structure that it is, so that it can be written in any notation. */
export function unfold(option: Option): Option {
  if (option.kind !== "constant" || typeof option.value !== "object" || option.value === null) return option;
  const entries = entriesOf(option.value).map(([key, value, spelling]): [string, Shape] => [
    key,
    { options: [{ kind: "constant", value, spelling }] },
  ]);
  const size = { least: entries.length, most: entries.length };
  const properties = new Map(entries);
  return Array.isArray(option.value)
    ? { kind: "array", ...size, prefix: [...properties.values()], items: { options: [] } }
    : { kind: "object", ...size, properties, required: new Set(properties.keys()), others: [] };
}

// Compares and spells the constants of a schema by their digits, which may be more than a double holds.

import { entriesOf, spellingOf } from "../../common/exact-json.ts";
import type { Json, JsonObject } from "../../common/json.ts";
import { type Constant, type Option, typeOf } from "./shape.ts";

/** One text for all the spellings of a number: `100`, `100.0` and `1e2` give `1e2`. */
function decimalOf(spelling: string): string {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] =
    /^(-?)(\d+)\.?(\d*)(?:e(.+))?$/i.exec(spelling) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end === 0 ? "0" : `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

/** A text that only equal constants share. */
export function identityOf({ value, spelling }: { readonly value: Json; readonly spelling?: string }): string {
  if (typeof value === "number") return decimalOf(spelling ?? String(value));
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  const entries = entriesOf(value).map(
    ([key, item, written]) => `${JSON.stringify(key)}:${identityOf({ value: item, spelling: written })}`,
  );
  return `${typeOf(value)}(${entries.sort().join()})`;
}

/** The different constants among some options. */
export function distinctConstants(options: readonly Option[]): Constant[] {
  const constants = options.filter((option) => option.kind === "constant");
  return [...new Map(constants.map((constant) => [identityOf(constant), constant])).values()];
}

/** The ways to write a number or a boolean: the schema's own, and the shortest if that is the same number. */
export function spellingsOf({ value, spelling }: Constant): string[] {
  const shortest = String(value);
  if (spelling === undefined) return [shortest];
  return decimalOf(spelling) === decimalOf(shortest) ? [spelling, shortest] : [spelling];
}

const INTEGER_TESTS = Object.entries<(value: bigint, bound: bigint) => boolean>({
  minimum: (value, bound) => value >= bound,
  maximum: (value, bound) => value <= bound,
  multipleOf: (value, step) => step === 0n || value % step === 0n,
});

function integerOf(value: Json | undefined, spelling?: string): bigint | undefined {
  const text = typeof value === "number" ? (spelling ?? String(value)) : "";
  return /^-?\d+$/.test(text) ? BigInt(text) : undefined;
}

/** False for an integer that breaks a schema's bounds, even by less than doubles can tell. */
export function meetsBounds({ value, spelling }: Constant, schema: JsonObject): boolean {
  const integer = integerOf(value, spelling);
  if (integer === undefined) return true;
  return INTEGER_TESTS.every(([keyword, test]) => {
    const bound = integerOf(schema[keyword], spellingOf(schema, keyword));
    return bound === undefined || test(integer, bound);
  });
}

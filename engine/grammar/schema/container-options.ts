// Reads a schema's keywords for arrays and objects.

import { keysOf } from "../../../common/exact-json.ts";
import type { Json } from "../../../common/json.ts";
import { distinctConstants } from "../constants.ts";
import { LIMITS } from "../limits.ts";
import { otherKeys } from "../rules/members.ts";
import { type ArrayOption, accepts, isInhabited, type ObjectOption } from "../shape.ts";
import { isVacuous, type Schema } from "./keywords.ts";
import { isUsablePattern, sizeOf } from "./scalar-options.ts";
import { type Conflict, conflict, type SchemaContext } from "./schema-context.ts";

const STRING = { type: "string" };

export function arrayOption(context: SchemaContext, schemas: readonly Schema[]): ArrayOption | Conflict {
  const size = sizeOf(context, schemas, "Items");
  if (size.least > size.most)
    return conflict(`${context.cite(schemas, "minItems")} is above "maxItems"`, "minItems", "maxItems");
  // Before draft 2020, a tuple was a list under `items`.
  const layouts = schemas.map((schema): { prefix: readonly Json[]; rest: Json | undefined } =>
    Array.isArray(schema.items)
      ? { prefix: schema.items, rest: schema.additionalItems }
      : { prefix: schema.prefixItems ?? [], rest: schema.items },
  );
  const length = Math.min(size.most, Math.max(0, ...layouts.map(({ prefix }) => prefix.length)));
  const shapeAt = (index: number) => context.shapeOf(layouts.map(({ prefix, rest }) => prefix[index] ?? rest));
  return {
    kind: "array",
    ...size,
    prefix: Array.from({ length }, (_, index) => shapeAt(index)),
    items: shapeAt(Infinity),
    isUnique: size.most > 1 && schemas.some(({ uniqueItems }) => (uniqueItems ?? false) !== false),
  };
}

/** Once all shapes are known, keeps `uniqueItems` where a grammar can list the values, and drops it elsewhere. */
export function settleUniqueItems(
  context: SchemaContext,
  schemas: readonly Schema[],
  option: ArrayOption,
): Conflict | undefined {
  const { prefix, items } = option;
  context.work.spend(items.options.length);
  const distinct = distinctConstants(items.options);
  if (
    prefix.length > 0 ||
    items.options.some(({ kind }) => kind !== "constant") ||
    distinct.length > LIMITS.uniqueValues
  ) {
    context.cannotEnforce(
      schemas,
      "uniqueItems",
      `the items must all be of one "enum" of at most ${LIMITS.uniqueValues} values`,
    );
    option.isUnique = false;
    return undefined;
  }
  if (option.least <= distinct.length) return undefined;
  return conflict(`${context.cite(schemas, "uniqueItems")} leaves fewer values than "minItems"`, "uniqueItems");
}

export function objectOption(context: SchemaContext, schemas: readonly Schema[]): ObjectOption | Conflict {
  const required = new Set<string>(
    schemas.flatMap((schema) => (Array.isArray(schema.required) ? schema.required : [])),
  );
  const declared = new Set([...schemas.flatMap((schema) => keysOf(schema.properties ?? {})), ...required]);

  const layouts = schemas.map((schema) => {
    const all = Object.entries(schema.patternProperties ?? {});
    const patterned = all.filter(([pattern]) => isUsablePattern(context, schema, "patternProperties", pattern));
    // The keys of a pattern that was dropped must not be taken for additional ones.
    const rest = patterned.length < all.length ? true : schema.additionalProperties;
    return { properties: schema.properties ?? {}, patterned, rest };
  });
  /** The shape under a key, given which patterns the key matches. */
  const shapeUnder = (key: string | undefined, matches: (pattern: string) => boolean) =>
    context.shapeOf(
      layouts.flatMap(({ properties, patterned, rest }) => {
        const own = patterned.filter(([pattern]) => matches(pattern)).map(([, value]): Json | undefined => value);
        if (key !== undefined && Object.hasOwn(properties, key)) own.unshift(properties[key]);
        return own.length > 0 ? own : [rest];
      }),
    );
  const patterns = [...new Set(layouts.flatMap(({ patterned }) => patterned.map(([pattern]) => pattern)))];
  const nameSchemas = schemas.map((schema) => schema.propertyNames).filter((names) => !isVacuous(names ?? true));

  let { least, most } = sizeOf(context, schemas, "Properties");
  if (Math.max(least, required.size) > most)
    return conflict(`${context.cite(schemas, "maxProperties")} is too low`, "maxProperties");
  // Free keys could repeat, and optional ones would have to be counted.
  if (least > Math.max(1, required.size)) {
    context.cannotEnforce(schemas, "minProperties", 'above 1, it needs that many names under "required"');
    least = 1;
  }
  const isClosed = patterns.length === 0 && layouts.some(({ rest }) => rest === false);
  if (most < Infinity && declared.size > required.size && !(isClosed && declared.size <= most)) {
    context.cannotEnforce(schemas, "maxProperties", "it cannot be combined with optional properties");
    most = Infinity;
  }
  return {
    kind: "object",
    least,
    most,
    required,
    properties: new Map(
      [...declared].map((key) => [key, shapeUnder(key, (pattern) => context.work.matches(pattern, key))]),
    ),
    others: [...patterns, undefined].map((pattern) => ({
      pattern,
      value: shapeUnder(undefined, (other) => other === pattern),
    })),
    isListed: patterns.length === 0 && layouts.every(({ rest }) => rest === undefined),
    names: nameSchemas.length > 0 ? context.shapeOf([STRING, ...nameSchemas]) : undefined,
  };
}

/**
 * Empties the values of the keys that cannot be written, once all shapes are known. Gives a declared key that
 * `propertyNames` rules out, if there is one.
 */
export function closeOffKeys({ rigor, work }: SchemaContext, option: ObjectOption): string | undefined {
  const { names, properties, others } = option;
  const ruledOut = names ? [...properties.keys()].filter((key) => !accepts(names, key, work.matches)) : [];
  for (const key of ruledOut) properties.set(key, { options: [] });
  if (rigor !== "types" && (names || others.length > 1)) {
    for (const other of others.filter(({ value }) => isInhabited(value))) {
      const keys = otherKeys(option, other.pattern, "json");
      if (keys && work.complaintAbout(keys) !== undefined) other.value = { options: [] };
    }
  }
  return ruledOut[0];
}

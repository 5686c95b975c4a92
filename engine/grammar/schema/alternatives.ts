// Expands a schema's `$ref`, `allOf`, `anyOf` and `oneOf` into a flat list of alternatives.

import type { Json } from "../../../common/json.ts";
import { ConstraintError } from "../constraint-error.ts";
import { LIMITS } from "../limits.ts";
import { canonical } from "../shape.ts";
import type { WorkBudget } from "../work.ts";
import { assertionsOf, expectation, isEnforceable, isVacuous, type Schema, TYPES } from "./keywords.ts";
import type { SchemaContext } from "./schema-context.ts";
import { isObject, type SchemaDocument } from "./schema-document.ts";

/** One way to meet some schemas: meet the plain keywords of all of `schemas`. */
export interface Alternative {
  readonly schemas: readonly Schema[];
  /** The branch that it takes of each `oneOf`. */
  readonly branches: readonly (readonly [owner: Schema, branch: number])[];
}

const FREE: Alternative = { schemas: [], branches: [] };
const NULL: Alternative = { schemas: [{ type: "null" }], branches: [] };

/** Multiplies out `$ref`, `allOf`, `anyOf`, `oneOf` and `nullable`. `trail` holds the schemas that led here. */
export function alternativesOf(
  context: SchemaContext,
  document: SchemaDocument,
  schemas: readonly Json[],
  trail: readonly Schema[] = [],
): Alternative[] {
  const cross = (left: Alternative[], right: Alternative[]): Alternative[] => {
    context.work.spend(left.length * right.length * (1 + (left[0]?.schemas.length ?? 0)));
    return left.flatMap((a) =>
      right.map((b) => ({
        schemas: [...new Set([...a.schemas, ...b.schemas])],
        branches: [...a.branches, ...b.branches],
      })),
    );
  };

  function expand(json: Json): Alternative[] {
    if (!isObject(json)) return json === false ? [] : [FREE];
    const schema = checked(context, json);
    if (trail.includes(schema)) {
      throw new ConstraintError(`${context.cite(trail, "$ref")} leads back to itself without describing a value`);
    }
    if (trail.length >= LIMITS.depth) {
      throw new ConstraintError(
        `${context.cite(trail, "$ref")} starts a chain of more than ${LIMITS.depth} references`,
      );
    }
    const within = (inner: readonly Json[]) => alternativesOf(context, document, inner, [...trail, schema]);
    const own: Alternative[] = isVacuous(schema.not) ? [] : [{ schemas: [schema], branches: [] }];
    const inherited = within([schema.$ref ? document.resolve(schema, schema.$ref) : true, ...(schema.allOf ?? [])]);
    // Properties are written in the order in which the schema gives them.
    const inheritsFirst =
      assertionsOf(schema).find((key) => ["$ref", "allOf", "properties"].includes(key)) !== "properties";
    let found = inheritsFirst ? cross(inherited, own) : cross(own, inherited);
    if (schema.anyOf) {
      found = cross(
        found,
        schema.anyOf.flatMap((branch) => within([branch])),
      );
    }
    if (schema.oneOf) {
      const taking = (branch: Json, index: number) =>
        cross([{ schemas: [], branches: [[schema, index]] }], within([branch]));
      found = cross(found, schema.oneOf.flatMap(taking));
    }
    return schema.nullable === true ? [...found, NULL] : found;
  }

  return schemas.filter((schema) => schema !== true).reduce((found, schema) => cross(found, expand(schema)), [FREE]);
}

/** Refuses a schema with a malformed keyword, or a strict one with a keyword that cannot be enforced. */
function checked(context: SchemaContext, schema: Schema): Schema {
  for (const keyword of assertionsOf(schema)) {
    const expected = expectation(schema, keyword);
    if (expected) {
      const found = JSON.stringify(schema[keyword]).slice(0, 80);
      throw new ConstraintError(`${context.cite([schema], keyword)} must be ${expected}, not ${found}`);
    }
    if (!isEnforceable(schema, keyword)) context.cannotEnforce([schema], keyword);
  }
  return schema;
}

/** The values that every `enum` and `const` of an alternative allows, if it has either. */
export function constantsOf(schemas: readonly Schema[], work: WorkBudget): Json[] | undefined {
  const lists = schemas.flatMap((schema) => [
    ...(schema.enum ? [schema.enum] : []),
    ...(schema.const === undefined ? [] : [[schema.const]]),
  ]);
  const [first, ...others] = lists;
  work.spend(lists.reduce((total, list) => total + list.length, 0));
  const sets = others.map((list) => new Set(list.map(canonical)));
  return first?.filter((value) => sets.every((set) => set.has(canonical(value))));
}

/** The types that every schema of an alternative allows. */
export function typesOf(schemas: readonly Schema[], hasConstants: boolean): string[] {
  const lists = schemas
    .filter(({ type }) => type)
    .map(({ type }) => [type].flat().map((name) => String(name).toLowerCase()));
  // Whoever lists properties and no type means an object, though the standard would let a number pass.
  if (lists.length === 0 && !hasConstants && schemas.some(({ properties }) => properties)) return ["object"];
  if (lists.length === 0 && !hasConstants && schemas.some(({ items }) => items)) return ["array"];
  const allows = (type: string): boolean =>
    lists.every((list) => list.includes(type) || (type === "integer" && list.includes("number")));
  return TYPES.filter((type) => allows(type) && !(type === "integer" && allows("number")));
}

// Expands a schema's `$ref`, `allOf`, `anyOf` and `oneOf` into a flat list of alternatives.

import { entriesOf, spellingOf } from "../../../common/exact-json.ts";
import type { Json } from "../../../common/json.ts";
import { identityOf, meetsBounds } from "../constants.ts";
import { LIMITS } from "../limits.ts";
import type { Constant } from "../shape.ts";
import type { WorkBudget } from "../work.ts";
import { assertionsOf, isVacuous, type Schema, TYPES } from "./keywords.ts";
import type { SchemaContext } from "./schema-context.ts";
import { isObject } from "./schema-document.ts";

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
    const schema = context.checked(json);
    if (trail.includes(schema) || trail.length >= LIMITS.depth) {
      const problem = trail.includes(schema)
        ? "leads back to itself without describing a value"
        : `starts a chain of more than ${LIMITS.depth} references`;
      context.broken(trail.find(({ $ref }) => $ref) ?? schema, "$ref", problem);
      return [FREE];
    }
    const within = (inner: readonly Json[]) => alternativesOf(context, inner, [...trail, schema]);
    const own: Alternative[] = isVacuous(schema.not) ? [] : [{ schemas: [schema], branches: [] }];
    const inherited = within([schema.$ref ? context.resolve(schema, schema.$ref) : true, ...(schema.allOf ?? [])]);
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

/** The values that every `enum` and `const` of an alternative allows, if it has either. */
export function constantsOf(schemas: readonly Schema[], work: WorkBudget): Constant[] | undefined {
  const constant = (value: Json, spelling?: string): Constant => ({ kind: "constant", value, spelling });
  const lists = schemas.flatMap((schema) => [
    ...(schema.enum ? [entriesOf(schema.enum).map(([, value, spelling]) => constant(value, spelling))] : []),
    ...(schema.const === undefined ? [] : [[constant(schema.const, spellingOf(schema, "const"))]]),
  ]);
  const [first, ...others] = lists;
  work.spend(lists.reduce((total, list) => total + list.length, 0));
  const sets = others.map((list) => new Set(list.map(identityOf)));
  return first?.filter(
    (value) => sets.every((set) => set.has(identityOf(value))) && schemas.every((schema) => meetsBounds(value, schema)),
  );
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

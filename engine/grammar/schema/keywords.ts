// The keywords of JSON Schema: which can be enforced, and what each one's value must be.

import type { Json, JsonObject } from "../../../common/json.ts";
import { isObject } from "./schema-document.ts";

export const TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"];

/** A schema whose keywords have been checked. Null counts as absent, since SDKs write it for unset fields. */
export type Schema = JsonObject & {
  readonly $ref?: string | null;
  readonly enum?: readonly Json[] | null;
  readonly allOf?: readonly Json[] | null;
  readonly anyOf?: readonly Json[] | null;
  readonly oneOf?: readonly Json[] | null;
  readonly prefixItems?: readonly Json[] | null;
  readonly properties?: JsonObject | null;
  readonly patternProperties?: JsonObject | null;
  readonly pattern?: string | null;
  readonly format?: string | null;
};

type Rule = readonly [expected: string, test: (value: Json) => boolean];

const isSchema = (value: Json): boolean => typeof value === "boolean" || isObject(value);
const isList = (value: Json, test: (item: Json) => boolean): boolean => Array.isArray(value) && value.every(test);
/** Gemini's clients write types in capitals. */
const isType = (value: Json): boolean => typeof value === "string" && TYPES.includes(value.toLowerCase());

const ANYTHING: Rule = ["", () => true];
const COUNT: Rule = ["a whole number from 0 up", (value) => Number.isInteger(value) && Number(value) >= 0];
const NUMBER: Rule = ["a number", (value) => typeof value === "number"];
const BOUND: Rule = ["a number", (value) => typeof value === "number" || typeof value === "boolean"];
const STRING: Rule = ["a string", (value) => typeof value === "string"];
const SCHEMA: Rule = ["a schema", isSchema];
const SCHEMA_LIST: Rule = ["a list of schemas", (value) => isList(value, isSchema)];
const SCHEMA_MAP: Rule = ["an object of schemas", (value) => isObject(value) && Object.values(value).every(isSchema)];

const ENFORCED = new Map(
  Object.entries<Rule>({
    $ref: STRING,
    allOf: SCHEMA_LIST,
    anyOf: SCHEMA_LIST,
    oneOf: SCHEMA_LIST,
    type: [`one of ${TYPES.join(", ")}, or a list of them`, (value) => isType(value) || isList(value, isType)],
    nullable: ANYTHING,
    const: ANYTHING,
    enum: ["a list", Array.isArray],
    minimum: NUMBER,
    maximum: NUMBER,
    exclusiveMinimum: BOUND,
    exclusiveMaximum: BOUND,
    multipleOf: ["a number above 0", (value) => typeof value === "number" && value > 0],
    minLength: COUNT,
    maxLength: COUNT,
    pattern: STRING,
    format: STRING,
    items: ["a schema or a list of schemas", (value) => isSchema(value) || isList(value, isSchema)],
    prefixItems: SCHEMA_LIST,
    additionalItems: SCHEMA,
    minItems: COUNT,
    maxItems: COUNT,
    uniqueItems: ANYTHING,
    properties: SCHEMA_MAP,
    patternProperties: SCHEMA_MAP,
    additionalProperties: SCHEMA,
    propertyNames: SCHEMA,
    // Draft 3 put `required: true` on the property.
    required: ["a list of names", (value) => typeof value === "boolean" || isList(value, STRING[1])],
    minProperties: COUNT,
    maxProperties: COUNT,
  }),
);

/** Whether a subschema allows everything. */
export const isVacuous = (value: Json | undefined): boolean =>
  value === true || (isObject(value) && assertionsOf(value).length === 0);

/** Keywords that a grammar cannot hold to, each with a test for the values that ask for nothing. */
const UNENFORCEABLE = new Map(
  Object.entries<(value: Json, schema: JsonObject) => boolean>({
    // `not: {}` is how zod 3 says "never", and is enforced as such.
    not: (value) => value === false || isVacuous(value),
    if: (_, schema) => !("then" in schema || "else" in schema),
    contains: (_, schema) => schema.minContains === 0 && !("maxContains" in schema),
    dependencies: (value) => Object.keys(value ?? {}).length === 0,
    dependentRequired: (value) => Object.keys(value ?? {}).length === 0,
    dependentSchemas: (value) => Object.keys(value ?? {}).length === 0,
    unevaluatedItems: isVacuous,
    unevaluatedProperties: isVacuous,
    $dynamicRef: () => false,
    $recursiveRef: () => false,
  }),
);

/** The keywords that narrow what a schema allows. The rest are annotations. */
export function assertionsOf(schema: JsonObject): string[] {
  const isSet = (keyword: string): boolean => schema[keyword] !== null || keyword === "const";
  return Object.keys(schema).filter(
    (keyword) => (ENFORCED.has(keyword) || UNENFORCEABLE.has(keyword)) && isSet(keyword),
  );
}

/** What a keyword's value should have been, if it is malformed. */
export function expectation(schema: JsonObject, keyword: string): string | undefined {
  const [expected, test] = ENFORCED.get(keyword) ?? ANYTHING;
  return test(schema[keyword] ?? null) ? undefined : expected;
}

export function isEnforceable(schema: JsonObject, keyword: string): boolean {
  return UNENFORCEABLE.get(keyword)?.(schema[keyword] ?? null, schema) ?? true;
}

/** The numbers that several schemas give for a keyword. */
export function numbersOf(schemas: readonly Schema[], keyword: string): number[] {
  return schemas.map((schema) => schema[keyword]).filter((value) => typeof value === "number");
}

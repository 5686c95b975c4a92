// Mends a sloppy schema, one subschema at a time: reads what is plainly meant, and drops the rest of what is broken.

import { mergeExact } from "../../../common/exact-json.ts";
import type { Json, JsonObject } from "../../../common/json.ts";
import { typeOf } from "../shape.ts";
import { assertionsOf, expectation } from "./keywords.ts";
import { isObject, type SchemaDocument } from "./schema-document.ts";
import { typesMeant } from "./type-names.ts";

/** Whether no value of an `enum` has the `type` beside it, as with `"integer"` and `["1", "2"]`. */
function isOfOtherType({ type, enum: values }: JsonObject): boolean {
  const types = type ? typesMeant(type)?.map((name) => (name === "integer" ? "number" : name)) : undefined;
  return types !== undefined && Array.isArray(values) && !values.some((value) => types.includes(typeOf(value)));
}

export class Mender {
  /** The pointers of the keywords that have been dropped. */
  readonly dropped = new Set<string>();
  readonly #contradictions = new Set<string>();
  readonly #mended = new Map<JsonObject, JsonObject>();

  constructor(private readonly document: SchemaDocument) {}

  /** A schema with no malformed keyword, and none that has been dropped. */
  mended(schema: JsonObject): JsonObject {
    let mended = this.#mended.get(schema);
    if (!mended) {
      const changes = assertionsOf(schema).flatMap((keyword) => {
        if (this.#contradictions.has(this.document.pointer(schema, keyword)) && this.document.has(schema))
          return [[keyword, null]];
        const isBroken = expectation(schema, keyword) || (keyword === "enum" && isOfOtherType(schema));
        return isBroken ? [[keyword, this.#meant(schema, keyword)]] : [];
      });
      mended = changes.length > 0 ? this.document.changed(schema, Object.fromEntries(changes)) : schema;
      this.#mended.set(schema, mended).set(mended, mended);
    }
    return mended;
  }

  /** Drops keywords from the next reading of the schema on. Says whether that changes anything. */
  drop(schemas: readonly JsonObject[], keywords: readonly string[]): boolean {
    const owners = schemas.filter((schema) => this.document.has(schema));
    const pointers = owners.flatMap((schema) =>
      assertionsOf(schema).flatMap((keyword) =>
        keywords.includes(keyword) ? this.document.pointer(schema, keyword) : [],
      ),
    );
    for (const pointer of pointers) {
      this.dropped.add(pointer);
      this.#contradictions.add(pointer);
    }
    this.#mended.clear();
    return pointers.length > 0;
  }

  /** The well-formed value that a malformed one stands for, or null. */
  #meant(schema: JsonObject, keyword: string): Json {
    const value = schema[keyword] ?? null;
    const lost = (instead: Json, key?: string): Json => {
      this.dropped.add(this.document.pointer(schema, keyword, key));
      return instead;
    };
    const subschema = (inner: Json | undefined, key?: string): Json => {
      if (typeof inner === "boolean" || isObject(inner)) return inner;
      const type = typeof inner === "string" && typesMeant(inner);
      return type ? { type } : lost(true, key);
    };
    switch (keyword) {
      case "type":
        return typesMeant(value) ?? (value === "any" ? null : lost(null));
      case "properties":
        if (isObject(value)) {
          return mergeExact(
            value,
            Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, subschema(inner, key)])),
          );
        }
        // PHP and Lua write an empty object so.
        return Array.isArray(value) && value.length === 0 ? {} : lost(null);
      case "items":
      case "additionalProperties":
        return typeof value === "string" ? subschema(value) : lost(null);
      default:
        return lost(null);
    }
  }
}

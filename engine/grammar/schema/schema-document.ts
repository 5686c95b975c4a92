// Indexes a schema, to resolve `$ref` and to name a keyword's place in an error.

import { mergeExact } from "../../../common/exact-json.ts";
import type { Json, JsonObject } from "../../../common/json.ts";
import { ConstraintError } from "../constraint-error.ts";
import { LIMITS } from "../limits.ts";
import { typeOf } from "../shape.ts";

export const isObject = (value: Json | undefined): value is JsonObject => typeOf(value ?? null) === "object";

interface Place {
  readonly serial: number;
  readonly pointer: string;
  /** The nearest schema with an `$id`, which `#` means. */
  readonly resource: Json;
}

/** Refuses JSON so deep that walking it would overflow the stack. */
export function checkDepth(value: Json | undefined, depth = 0): void {
  if (typeof value !== "object" || value === null) return;
  if (depth >= LIMITS.depth) throw new ConstraintError(`the schema is nested more than ${LIMITS.depth} levels deep`);
  for (const item of Object.values(value)) checkDepth(item, depth + 1);
}

/** Knows where each part of a schema is, and what its references point to. */
export class SchemaDocument {
  readonly #places = new Map<Json, Place>();
  readonly #named = new Map<string, Json>();
  readonly #size: number;

  constructor(readonly root: Json) {
    checkDepth(root);
    const size = JSON.stringify(root).length;
    if (size > LIMITS.schemaSize) {
      throw new ConstraintError(`the schema has ${size} characters, and the limit is ${LIMITS.schemaSize}`);
    }
    this.#index(root, "#", root);
    this.#size = this.#places.size;
  }

  serial(schema: JsonObject): number {
    if (!this.#places.has(schema)) this.#index(schema, "#", this.root);
    return this.#places.get(schema)?.serial ?? 0;
  }

  /** Whether a schema is a part of this document, or a copy of one. */
  has(schema: JsonObject): boolean {
    return (this.#places.get(schema)?.serial ?? Infinity) < this.#size;
  }

  /** A copy with some keywords changed, which stands in the same place. Null unsets a keyword. */
  changed(schema: JsonObject, changes: JsonObject): JsonObject {
    const copy = mergeExact(schema, changes);
    if (changes.const === null) Reflect.deleteProperty(copy, "const");
    const place = this.#places.get(schema);
    if (place) this.#places.set(copy, place);
    return copy;
  }

  /** The JSON Pointer of a keyword, or of one key under it: `#/properties/a/pattern`. */
  pointer(schema: JsonObject, keyword: string, key?: string): string {
    return `${this.#places.get(schema)?.pointer ?? "#"}/${keyword}${key === undefined ? "" : `/${escaped(key)}`}`;
  }

  /** A keyword and its place, for a message: `"pattern" at #/properties/a`. */
  cite(schema: JsonObject, keyword: string): string {
    return `"${keyword}" at ${this.#places.get(schema)?.pointer ?? "#"}`;
  }

  /** What a reference points to, or why it points to nothing. */
  resolve(schema: JsonObject, reference: string): { target: Json } | { problem: string } {
    const [address = "", fragment = ""] = reference.split("#");
    const bases = address ? [this.#named.get(lastSegment(address))] : [this.#places.get(schema)?.resource, this.root];
    const isAnchor = fragment !== "" && !fragment.startsWith("/");
    const targets = isAnchor ? [this.#named.get(`#${fragment}`)] : bases.map((base) => follow(base, fragment));
    const target = targets.find((found) => typeof found === "boolean" || isObject(found));
    if (target !== undefined) return { target };
    const problem = address && !bases[0] ? "other documents are not fetched" : "the schema has no such part";
    return { problem: `points to ${JSON.stringify(reference)}, but ${problem}` };
  }

  #index(value: Json, pointer: string, outer: Json): void {
    if (typeof value !== "object" || value === null) return;
    let resource = outer;
    if (isObject(value)) {
      const id = value.$id ?? value.id;
      if (typeof id === "string") this.#named.set(id.startsWith("#") ? id : lastSegment(id), value);
      if (typeof id === "string" && !id.startsWith("#")) resource = value;
      if (typeof value.$anchor === "string") this.#named.set(`#${value.$anchor}`, value);
      if (!this.#places.has(value)) this.#places.set(value, { serial: this.#places.size, pointer, resource });
    }
    for (const [key, item] of Object.entries(value)) this.#index(item, `${pointer}/${escaped(key)}`, resource);
  }
}

const escaped = (key: string): string => key.replaceAll("~", "~0").replaceAll("/", "~1");

/** Within one document, this tells absolute and relative spellings of an address apart well enough. */
const lastSegment = (address: string): string => address.replace(/#$/, "").split("/").at(-1) ?? "";

function follow(base: Json | undefined, pointer: string): Json | undefined {
  let value = base;
  for (const step of pointer.split("/").slice(1)) {
    if (typeof value !== "object" || value === null) return undefined;
    const owner = value;
    const key = [step, percentDecoded(step)]
      .map((spelling) => spelling.replaceAll("~1", "/").replaceAll("~0", "~"))
      .find((spelling) => Object.hasOwn(owner, spelling));
    value = key === undefined ? undefined : (owner as JsonObject)[key];
  }
  return value;
}

function percentDecoded(step: string): string {
  try {
    return decodeURIComponent(step);
  } catch {
    return step;
  }
}

// The state that the parts of the schema reader share.

import type { Json, JsonObject } from "../../../common/json.ts";
import type { Shape } from "../shape.ts";
import type { WorkBudget } from "../work.ts";
import type { Schema } from "./keywords.ts";

/**
 * `strict` refuses a keyword that it cannot enforce, and `loose` drops it. `types` finds what is broken, but compiles
 * nothing and so drops every pattern: it is for a schema that is not enforced, or a loose one with too many.
 */
export type Rigor = "strict" | "loose" | "types";

/** What the parts of the schema reader share. */
export interface SchemaContext {
  readonly rigor: Rigor;
  readonly work: WorkBudget;
  /** The shape of the values that fit all of these schemas. It may not be filled in yet. */
  shapeOf(schemas: readonly (Json | undefined)[]): Shape;
  /** A keyword and its place in the first of `schemas` that has it. */
  cite(schemas: readonly Schema[], keyword: string): string;
  /** Throws if strict. Otherwise the keyword is noted as dropped, and the caller goes on without it. */
  cannotEnforce(schemas: readonly Schema[], keyword: string, reason?: string): void;
  /** Copies that lack a keyword, and keep their places. */
  without(schemas: readonly Schema[], keyword: string): Schema[];
  /** What a subschema is read as. Refuses a malformed one, unless it is to be mended. */
  checked(schema: JsonObject): Schema;
  /** Refuses a broken keyword. In a schema that is to be mended, it is dropped, and the caller goes on without it. */
  broken(schema: Schema, keyword: string, problem: string): void;
  /** What a schema's `$ref` points to. */
  resolve(schema: Schema, reference: string): Json;
}

/** Why no value of some type fits. */
export interface Conflict {
  readonly kind: "conflict";
  readonly reason: string;
  /** The keywords that are at odds. */
  readonly keywords: readonly string[];
}

export const conflict = (reason: string, ...keywords: string[]): Conflict => ({ kind: "conflict", reason, keywords });

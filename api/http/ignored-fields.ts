// Finds the fields of a request that have no effect, though they ask for one. A response header names them.

import * as z from "zod";
import { isObject } from "../../common/json.ts";

/** Takes a field as it was sent. Gives `true` if it is ignored, or else the keys inside it that are. */
type Judge = (value: unknown) => boolean | readonly string[];

const JUDGES = new WeakMap<z.core.$ZodType, Judge>();

/** Marks the schema of a body's field. Call it last, since zod's methods make copies. */
export function ignoredIf<Schema extends z.ZodType>(schema: Schema, judge: Judge): Schema {
  JUDGES.set(schema, judge);
  return schema;
}

/** Gives a function from a valid body to the names of its ignored fields. */
export function ignoredFinder(schema: z.ZodType | undefined): (body: unknown) => string[] {
  const fields = Object.entries(schema instanceof z.ZodObject ? schema.shape : {}).filter(([, field]) =>
    JUDGES.has(field),
  );
  return (body) =>
    fields.flatMap(([name, field]) => {
      const value = isObject(body) ? body[name] : undefined;
      const verdict = value !== undefined && JUDGES.get(field)?.(value);
      return verdict === true ? [name] : (verdict || []).map((key) => `${name}.${key}`);
    });
}

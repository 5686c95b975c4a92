// The entry of this folder: reads a JSON schema into a shape, and says which keywords that leaves out.

import type { Json } from "../../../common/json.ts";
import { ConstraintError } from "../constraint-error.ts";
import type { Shape } from "../shape.ts";
import { TooManyChecks, type WorkBudget } from "../work.ts";
import { Mender } from "./mender.ts";
import { isObject, SchemaDocument } from "./schema-document.ts";
import { type ReadOptions, SchemaReader } from "./schema-reader.ts";

export interface SchemaReading {
  readonly shape: Shape;
  /** The JSON Pointers of the keywords that the shape does not hold to. */
  readonly dropped: readonly string[];
}

/** Works out what a JSON Schema allows. Throws a ConstraintError. */
export function readSchema(schema: Json, options: ReadOptions, work: WorkBudget): SchemaReading {
  if (typeof schema !== "boolean" && !isObject(schema)) throw new ConstraintError("a schema must be a JSON object");
  const document = new SchemaDocument(schema);
  const mender = options.mends ? new Mender(document) : undefined;
  // A reading that finds a contradiction drops it, and the schema is read again. The work budget bounds this.
  for (let { rigor } = options; ; ) {
    try {
      const reader = new SchemaReader(document, { ...options, rigor }, work, mender);
      const shape = reader.read();
      if (shape) return { shape, dropped: [...new Set([...(mender?.dropped ?? []), ...reader.dropped])] };
    } catch (error) {
      if (rigor !== "loose" || !(error instanceof TooManyChecks)) throw error;
      rigor = "types";
    }
  }
}

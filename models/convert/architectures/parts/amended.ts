// Gives the shared parts a config in the spelling that they read.

import type { JsonObject } from "../../../../common/json.ts";
import { JsonFields } from "../../../files/json-fields.ts";

/** A key that is looked up in the result counts as looked up in `config`. */
export function amended(config: JsonFields, changes: JsonObject): JsonFields {
  return Object.assign(new JsonFields({ ...config.json, ...changes }, config.origin), { asked: config.asked });
}

export function amendedRope(config: JsonFields, changes: JsonObject): JsonFields {
  return amended(config, { rope_parameters: { ...config.section("rope_parameters").json, ...changes } });
}

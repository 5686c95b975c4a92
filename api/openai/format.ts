// Reads structured-output fields: `response_format`, `structured_outputs` and `guided_*`.

import * as z from "zod";
import type { Json, JsonObject } from "../../common/json.ts";
import type { Format } from "../../engine/grammar/format.ts";
import { jsonObject, list, optional, refused } from "../common/fields.ts";
import { invalid, type Path } from "../http/api-error.ts";
import { parseJson } from "../http/json-body.ts";
import { LIMITS } from "../http/limits.ts";

const schemaOrText = optional(z.union([jsonObject, z.string()]));
const options = optional(list(z.string(), LIMITS.options));

const ResponseFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({
    type: z.literal("json_schema"),
    json_schema: z.object({ schema: jsonObject, strict: optional(z.boolean()) }),
  }),
]);

export const StructuredOutputs = z.object({
  json: schemaOrText,
  json_object: optional(z.boolean()),
  regex: optional(z.string()),
  choice: options,
  grammar: optional(z.string()),
  whitespace_pattern: optional(z.string()),
  disable_any_whitespace: optional(z.boolean()),
  disable_additional_properties: refused("Set additionalProperties to false in the schema.", false),
  structural_tag: refused("Use tools, or a grammar."),
});

export const formatFields = {
  response_format: optional(ResponseFormat),
  structured_outputs: optional(StructuredOutputs),
  guided_json: schemaOrText,
  guided_regex: optional(z.string()),
  guided_choice: options,
  guided_grammar: optional(z.string()),
  guided_whitespace_pattern: optional(z.string()),
  structural_tag: refused("Use tools, or a grammar."),
};
type FormatFields = z.output<z.ZodObject<typeof formatFields>>;

export const ANY_OBJECT: Format = { kind: "json", schema: { type: "object" }, strict: false };

export interface Constraint {
  readonly format: Format;
  /** The field that asked for it. */
  readonly path: Path;
}

function constraintsOf(body: FormatFields): Constraint[] {
  const { response_format: response, structured_outputs: outputs } = body;
  const found: Constraint[] = [];
  const add = <Value>(
    field: string,
    value: Value | undefined | false,
    read: (value: Value, field: string) => Format,
  ): void => {
    if (value) found.push({ format: read(value, field), path: field.split(".") });
  };
  const json = (value: JsonObject | string, field: string): Format => ({
    kind: "json",
    schema: typeof value === "string" ? (parseJson(value, field.split(".")) as Json) : value,
    strict: false,
  });
  const regex = (pattern: string): Format => ({ kind: "regex", pattern });
  const choice = (options: string[]): Format => ({ kind: "choice", options });
  const grammar = (source: string): Format => ({ kind: "grammar", source });

  add("response_format", response?.type === "json_object", () => ANY_OBJECT);
  add("response_format", response?.type === "json_schema" && response.json_schema, ({ schema, strict = false }) => ({
    kind: "json",
    schema,
    strict,
  }));
  add("structured_outputs.json_object", outputs?.json_object, () => ANY_OBJECT);
  add("structured_outputs.json", outputs?.json, json);
  add("structured_outputs.regex", outputs?.regex, regex);
  add("structured_outputs.choice", outputs?.choice, choice);
  add("structured_outputs.grammar", outputs?.grammar, grammar);
  add("guided_json", body.guided_json, json);
  add("guided_regex", body.guided_regex, regex);
  add("guided_choice", body.guided_choice, choice);
  add("guided_grammar", body.guided_grammar, grammar);
  return found;
}

/** Merges OpenAI's field with vLLM's two generations of its own. Together they give one constraint, or none. */
export function constraintOf(body: FormatFields, others: readonly Constraint[] = []): Constraint | undefined {
  const outputs = body.structured_outputs;
  const [first, second] = [...others, ...constraintsOf(body)];
  if (first && second) {
    throw invalid(second.path, `A request takes one constraint, and ${first.path.join(".")} is another. Remove one.`);
  }
  if (!first && outputs) {
    const advice = "Set one of json, json_object, regex, choice and grammar, or a JSON response_format.";
    throw invalid(["structured_outputs"], `There is no constraint here. ${advice}`);
  }
  if (first?.format.kind !== "json") return first;
  const pattern = outputs?.whitespace_pattern ?? body.guided_whitespace_pattern;
  const whitespace = outputs?.disable_any_whitespace ? "" : pattern;
  return whitespace === undefined ? first : { ...first, format: { ...first.format, whitespace } };
}

import { ConstraintError } from "./constraint-error.ts";
import { numbersOf, type Schema } from "./keywords.ts";
import { patternTerminal } from "./pattern.ts";
import { numberRule, stringBody } from "./scalars.ts";
import { type Conflict, conflict, type SchemaContext } from "./schema-context.ts";
import type { NumberOption, Size, StringOption } from "./shape.ts";
import { STRING_FORMATS, UNENFORCEABLE_FORMATS } from "./string-formats.ts";

/** llguidance's words for a lexeme that matches nothing, as opposed to one that it cannot compile. */
const MATCHES_NOTHING = /unsatisfiable|NoExtension|empty/i;

/** A bound past this is no bound: no reply is that long. */
const ENDLESS = 10_000_000;

export function sizeOf(schemas: readonly Schema[], noun: "Length" | "Items" | "Properties"): Size {
  const most = Math.min(...numbersOf(schemas, `max${noun}`));
  return { least: Math.max(0, ...numbersOf(schemas, `min${noun}`)), most: most < ENDLESS ? most : Infinity };
}

export function numberOption(
  context: SchemaContext,
  schemas: readonly Schema[],
  type: NumberOption["type"],
): NumberOption | Conflict {
  /** Draft 4 spells an exclusive bound as a flag beside the inclusive one. */
  const exclusive = (keyword: string, inclusive: string): number[] =>
    numbersOf(schemas, keyword).concat(
      numbersOf(
        schemas.filter((schema) => schema[keyword] === true),
        inclusive,
      ),
    );
  // Generators write the ends of a machine type, such as 2^63 or 1.8e308. A narrower range is as valid.
  const lower = (bounds: number[]) => (bounds.length ? Math.max(...bounds, Number.MIN_SAFE_INTEGER) : undefined);
  const upper = (bounds: number[]) => (bounds.length ? Math.min(...bounds, Number.MAX_SAFE_INTEGER) : undefined);
  const option: NumberOption = {
    kind: "number",
    type,
    minimum: lower(numbersOf(schemas, "minimum")),
    maximum: upper(numbersOf(schemas, "maximum")),
    exclusiveMinimum: lower(exclusive("exclusiveMinimum", "minimum")),
    exclusiveMaximum: upper(exclusive("exclusiveMaximum", "maximum")),
    multiples: numbersOf(schemas, "multipleOf"),
  };
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = option;
  const keywords = ["multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"].filter(
    (keyword) => numbersOf(schemas, keyword).length > 0,
  );
  const [culprit] = keywords;
  if (!culprit) return option;
  const none = conflict(`no ${type} meets ${keywords.map((keyword) => context.cite(schemas, keyword)).join(" and ")}`);
  if (minimum > maximum || Math.max(minimum, exclusiveMinimum) >= exclusiveMaximum || exclusiveMinimum >= maximum) {
    return none;
  }
  const isPlainlyFine =
    type === "integer" && Number.isInteger(minimum) && keywords.every((name) => /^m..imum/.test(name));
  if (context.rigor === "types" || isPlainlyFine) return option;
  const complaint = context.work.complaint((lark) => numberRule(lark, option));
  if (complaint === undefined) return option;
  if (MATCHES_NOTHING.test(complaint)) return none;
  context.cannotEnforce(schemas, culprit, complaint);
  return numberOption(context, without(schemas, culprit), type);
}

const without = (schemas: readonly Schema[], keyword: string): Schema[] =>
  schemas.map((schema) => ({ ...schema, [keyword]: null }));

/** Whether a pattern can be put in a grammar. A strict schema is refused if not. */
export function isUsablePattern(context: SchemaContext, schema: Schema, keyword: string, pattern: string): boolean {
  if (context.rigor === "types") return false;
  try {
    patternTerminal(pattern, "json");
    return true;
  } catch (error) {
    if (!(error instanceof ConstraintError)) throw error;
    context.cannotEnforce([schema], keyword, error.message);
    return false;
  }
}

export function stringOption(context: SchemaContext, schemas: readonly Schema[]): StringOption | Conflict {
  const size = sizeOf(schemas, "Length");
  if (size.least > size.most) return conflict(`${context.cite(schemas, "minLength")} is above "maxLength"`);
  const wanted: [keyword: string, pattern: string][] = [];
  for (const schema of context.rigor === "types" ? [] : schemas) {
    const { pattern, format } = schema;
    if (pattern && isUsablePattern(context, schema, "pattern", pattern)) wanted.push(["pattern", pattern]);
    if (format && UNENFORCEABLE_FORMATS.has(format)) context.cannotEnforce([schema], "format");
    const formatPattern = format && STRING_FORMATS.get(format);
    if (formatPattern) wanted.push(["format", formatPattern]);
  }
  let option: StringOption = { kind: "string", ...size, patterns: [] };
  for (const [keyword, pattern] of wanted) {
    const narrower = { ...option, patterns: [...option.patterns, pattern] };
    const complaint = context.work.complaint((lark) => lark.terminal(`"\\"" ${stringBody(narrower, "json")} "\\""`));
    if (complaint === undefined) option = narrower;
    else if (!MATCHES_NOTHING.test(complaint)) context.cannotEnforce(schemas, keyword, complaint);
    else return conflict(`no string meets ${context.cite(schemas, keyword)} and the keywords beside it`);
  }
  return option;
}

// Reads a schema's keywords for numbers and strings.

import { ConstraintError } from "../constraint-error.ts";
import { patternTerminal } from "../regex/pattern.ts";
import { numberRule, stringBody } from "../rules/scalars.ts";
import type { NumberOption, Size, StringOption } from "../shape.ts";
import { numbersOf, type Schema } from "./keywords.ts";
import { type Conflict, conflict, type SchemaContext } from "./schema-context.ts";
import { STRING_FORMATS, UNENFORCEABLE_FORMATS } from "./string-formats.ts";

/** llguidance's words for a lexeme that matches nothing, as opposed to one that it cannot compile. */
const MATCHES_NOTHING = /unsatisfiable|NoExtension|empty/i;

/** A larger bound is treated as absent, since no reply is that long. */
const ENDLESS = 10_000_000;

export function sizeOf(
  context: SchemaContext,
  schemas: readonly Schema[],
  noun: "Length" | "Items" | "Properties",
): Size {
  const least = Math.max(0, ...numbersOf(schemas, `min${noun}`));
  const most = Math.min(...numbersOf(schemas, `max${noun}`));
  if (least >= ENDLESS) context.cannotEnforce(schemas, `min${noun}`, "no reply is that long");
  return { least: least < ENDLESS ? least : 0, most: most < ENDLESS ? most : Infinity };
}

const NUMBER_KEYWORDS = ["multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

/** The tightest bound, with `sign` 1 for a lower bound and -1 for an upper one. */
function boundOf(schemas: readonly Schema[], keyword: string, sign: number, inclusive?: string): number | undefined {
  // Draft 4 spells an exclusive bound as a flag beside the inclusive one.
  const bounds = schemas.map((schema) => schema[inclusive && schema[keyword] === true ? inclusive : keyword]);
  const signed = bounds.flatMap((bound) => (typeof bound === "number" ? bound * sign : []));
  return signed.length > 0 ? Math.max(...signed) * sign : undefined;
}

export function numberOption(
  context: SchemaContext,
  schemas: readonly Schema[],
  type: NumberOption["type"],
  hasConstants: boolean,
): NumberOption | Conflict {
  const option: NumberOption = {
    kind: "number",
    type,
    minimum: boundOf(schemas, "minimum", 1),
    maximum: boundOf(schemas, "maximum", -1),
    exclusiveMinimum: boundOf(schemas, "exclusiveMinimum", 1, "minimum"),
    exclusiveMaximum: boundOf(schemas, "exclusiveMaximum", -1, "maximum"),
    multiples: numbersOf(schemas, "multipleOf"),
  };
  const keywords = NUMBER_KEYWORDS.filter((keyword) => numbersOf(schemas, keyword).length > 0);
  const [culprit] = keywords;
  // Bounds beside constants only sift them, and are never compiled.
  if (!culprit || hasConstants) return option;
  const loosened = (reason: string): NumberOption | Conflict => {
    context.cannotEnforce(schemas, culprit, reason);
    return numberOption(context, context.without(schemas, culprit), type, false);
  };
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = option;
  const [low, high] = [Math.max(minimum, exclusiveMinimum), Math.min(maximum, exclusiveMaximum)];
  if (Math.max(low, -high) > Number.MAX_SAFE_INTEGER) return loosened("all of the range is beyond 2^53");
  const none = conflict(
    `no ${type} meets ${keywords.map((keyword) => context.cite(schemas, keyword)).join(" and ")}`,
    ...keywords,
  );
  if (low > high || low === exclusiveMaximum || high === exclusiveMinimum) return none;
  const isPlainlyFine = type === "integer" && option.multiples.length === 0 && high - low >= 2;
  if (context.rigor === "types" || isPlainlyFine) return option;
  const complaint = context.work.complaint((lark) => numberRule(lark, option));
  if (complaint === undefined) return option;
  return MATCHES_NOTHING.test(complaint) ? none : loosened(complaint);
}

/** Whether a pattern can be put in a grammar. A strict schema is refused if not. */
export function isUsablePattern(context: SchemaContext, schema: Schema, keyword: string, pattern: string): boolean {
  if (context.rigor === "types") {
    context.cannotEnforce([schema], keyword);
    return false;
  }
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
  const size = sizeOf(context, schemas, "Length");
  if (size.least > size.most)
    return conflict(`${context.cite(schemas, "minLength")} is above "maxLength"`, "minLength", "maxLength");
  const wanted: [schema: Schema, keyword: string, pattern: string][] = [];
  for (const schema of schemas) {
    const { pattern, format } = schema;
    if (pattern && isUsablePattern(context, schema, "pattern", pattern)) wanted.push([schema, "pattern", pattern]);
    if (format && UNENFORCEABLE_FORMATS.has(format)) context.cannotEnforce([schema], "format");
    const formatPattern = format && STRING_FORMATS.get(format);
    if (formatPattern && context.rigor === "types") context.cannotEnforce([schema], "format");
    else if (formatPattern) wanted.push([schema, "format", formatPattern]);
  }
  let option: StringOption = { kind: "string", ...size, patterns: [] };
  for (const [schema, keyword, pattern] of wanted) {
    const narrower = { ...option, patterns: [...option.patterns, pattern] };
    const complaint = context.work.complaint((lark) => lark.terminal(`"\\"" ${stringBody(narrower, "json")} "\\""`));
    if (complaint === undefined) option = narrower;
    else if (!MATCHES_NOTHING.test(complaint)) context.cannotEnforce([schema], keyword, complaint);
    else return conflict(`no string meets ${context.cite(schemas, keyword)} and the keywords beside it`, keyword);
  }
  return option;
}

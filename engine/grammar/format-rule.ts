// The entry for structured output: the grammar rule for a JSON schema, a regex, a choice or a grammar.

import { clientGrammar } from "./client-grammar.ts";
import { ConstraintError } from "./constraint-error.ts";
import type { Format } from "./format.ts";
import { type CheckGrammar, type Lark, literal } from "./lark.ts";
import { LIMITS } from "./limits.ts";
import { patternTerminal } from "./regex/pattern.ts";
import type { FreeText } from "./rules/free-text.ts";
import { jsonNotation, SPACE } from "./rules/notation.ts";
import { ValueRules } from "./rules/value-rules.ts";
import { readSchema } from "./schema/read-schema.ts";
import type { WorkBudget } from "./work.ts";

/** The rule for an answer in a format, and the keywords that it does not enforce. Throws a ConstraintError. */
export function formatRule(
  free: FreeText,
  format: Format,
  work: WorkBudget,
  checkGrammar: CheckGrammar,
): { rule: string; dropped: readonly string[] } {
  if (format.kind !== "json") return { rule: textRule(free.lark, format, work, checkGrammar), dropped: [] };
  const { schema, strict } = format;
  const { shape, dropped } = readSchema(
    schema,
    { rigor: strict ? "strict" : "loose", staysStrict: strict === "always" },
    work,
  );
  // A strict answer keeps the schema's order of keys, which clients use to put reasons before verdicts.
  const policy = { anyOrder: !strict, allowsUnlisted: true };
  return {
    rule: new ValueRules(free.lark, jsonNotation(free, spaceOf(format.whitespace, work)), policy).ruleFor(shape),
    dropped,
  };
}

function textRule(
  lark: Lark,
  format: Exclude<Format, { kind: "json" }>,
  work: WorkBudget,
  checkGrammar: CheckGrammar,
): string {
  switch (format.kind) {
    case "regex": {
      const body = wholeMatch(format.pattern, "the regex");
      const complaint = work.complaintAbout(body);
      if (complaint !== undefined)
        throw new ConstraintError(`the regex matches nothing, or is too large: ${complaint}`);
      return lark.terminal(body);
    }
    case "choice": {
      if (format.options.length === 0) throw new ConstraintError("the choice needs at least one option");
      const body = format.options.map(literal).join(" | ");
      if (body.length > LIMITS.schemaSize)
        throw new ConstraintError(`the choice is over ${LIMITS.schemaSize} characters long`);
      return lark.terminal(body);
    }
    case "grammar":
      return lark.rule(clientGrammar(format.source, checkGrammar));
  }
}

function spaceOf(pattern: string | undefined, work: WorkBudget): string | null {
  if (pattern === undefined) return SPACE;
  if (pattern === "") return null;
  // Whatever the pattern allows, only JSON's own whitespace keeps the answer valid.
  const body = `${wholeMatch(pattern, "the whitespace pattern")} & /[ \\t\\r\\n]+/`;
  const complaint = work.complaintAbout(`(${body})?`);
  if (complaint !== undefined) throw new ConstraintError(`the whitespace pattern is too large: ${complaint}`);
  return body;
}

function wholeMatch(pattern: string, what: string): string {
  try {
    return patternTerminal(pattern, "raw", true);
  } catch (error) {
    throw error instanceof ConstraintError ? new ConstraintError(`${what} cannot be used: ${error.message}`) : error;
  }
}

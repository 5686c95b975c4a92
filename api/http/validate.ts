// Validates a request against its schema, and words the first fault as a 400.

import type * as z from "zod";
import { invalid, type Path, quoted } from "./api-error.ts";
import type { Reason } from "./reasons.ts";

type Issue = z.core.$ZodIssue;

/** Only the first issue is reported. Without `abortEarly`, zod spends seconds listing a million more. */
const CONTEXT = { reportInput: true, abortEarly: true };

/** Gives the parsed value, or throws a 400 that names the first field at fault. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value, CONTEXT);
  if (result.success) return result.data;
  const [path, message, reason] = explain(result.error.issues[0] as Issue, []);
  throw invalid(path, path.length === 0 ? "The body must be a JSON object." : message, reason);
}

const isWrongKind = (issue: Issue): boolean =>
  issue.path.length === 0 && (issue.code === "invalid_type" || issue.code === "invalid_value");

const byFurthest = (a: Issue, b: Issue): number =>
  Number(b.path[0]) - Number(a.path[0]) || b.path.length - a.path.length;

function explain(issue: Issue, parent: Path): [Path, string, Reason?] {
  const path = [...parent, ...issue.path];
  if (issue.code === "invalid_union" && issue.errors.length > 0) {
    // The alternative that got furthest into the value is the one that the client meant.
    const firsts = issue.errors.map((issues) => issues[0] as Issue);
    const [meant] = firsts.filter((first) => !isWrongKind(first)).sort(byFurthest);
    if (meant) return explain(meant, path);
    return [path, ...mismatch([...new Set(firsts.map(expectation))].join(" or "), issue.input)];
  }
  if (issue.code === "invalid_union" && issue.discriminator !== undefined && "options" in issue) {
    const sent = (issue.input as Record<string, unknown>)[issue.discriminator];
    return [path, ...mismatch((issue.options ?? []).map(quoted).join(" or "), sent)];
  }
  if (isWrongKind({ ...issue, path: [] })) return [path, ...mismatch(expectation(issue), issue.input)];
  if (issue.code === "too_big" || issue.code === "too_small") {
    const got = typeof issue.input === "number" ? `, but got ${issue.input}` : "";
    return [path, `${issue.message}${got}.`, "out_of_range"];
  }
  return [path, issue.message, issue.code === "custom" && issue.params?.unsupported ? "unsupported_field" : undefined];
}

function expectation(issue: Issue): string {
  if (issue.code === "invalid_value") return issue.values.map(quoted).join(" or ");
  const expected = issue.code === "invalid_type" ? issue.expected : "value";
  return expected === "int" ? "a whole number" : `${/^[aeiou]/.test(expected) ? "an" : "a"} ${expected}`;
}

function mismatch(expected: string, input: unknown): [string, Reason] {
  return input === undefined
    ? [`This field is required. Send ${expected}.`, "missing_field"]
    : [`Expected ${expected}, but got ${quoted(input)}.`, "wrong_type"];
}

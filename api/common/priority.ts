// Reads a request's priority, from vLLM's header or its field.

import * as z from "zod";
import { isObject } from "../../common/json.ts";
import { invalid, quoted } from "../http/api-error.ts";

/** For /openapi.json. Any value passes here, since without the policy the field is ignored. */
export const priorityField = z
  .unknown()
  .meta({ description: "A whole number. Lower runs first, under --scheduling-policy priority. Otherwise ignored." })
  .optional();

const wholeNumber = (value: unknown): number | undefined => {
  const number = typeof value === "string" && /^\s*[+-]?\d+\s*$/.test(value) ? Number(value) : value;
  return Number.isInteger(number) ? (number as number) : undefined;
};

/** The header overrules the field, so that a proxy can set it. A header that is not a whole number is ignored. */
export function priorityOf(headers: Headers, body: unknown): number {
  const field = (isObject(body) ? body.priority : undefined) ?? "";
  const priority = wholeNumber(headers.get("x-vllm-priority")) ?? (field === "" ? 0 : wholeNumber(field));
  if (priority === undefined) throw invalid(["priority"], `Expected a whole number, but got ${quoted(field)}.`);
  return priority;
}

// The zod building blocks of request schemas: optional, refused, ignored, bounded lists and open unions.

import * as z from "zod";
import type { JsonObject } from "../../common/json.ts";
import { isObject } from "../../common/json.ts";
import { ignoredIf } from "../http/ignored-fields.ts";

/** An object that is the client's own, such as a schema. It passes uncopied, so every key and null in it stays. */
export const jsonObject = z.custom<JsonObject>(isObject, "Expected an object.").meta({ type: "object" });

/** Token ids. One check for the whole array, since a prompt can hold hundreds of thousands. */
export const tokenIds = z
  .custom<number[]>()
  .superRefine((input: unknown, context) => {
    if (!Array.isArray(input)) return context.addIssue({ code: "invalid_type", expected: "array", input });
    const stray = input.findIndex((token) => !Number.isSafeInteger(token) || token < 0);
    if (stray >= 0) context.addIssue({ code: "custom", path: [stray], message: "Expected a token id, from 0 up." });
  })
  .meta({ type: "array", items: { type: "integer", minimum: 0 } });

/** An array whose length is checked before its items are, so that a huge one is refused at once. */
export function list<Item extends z.ZodType>(item: Item, most: number, least = 0): z.ZodType<z.output<Item>[]> {
  const items = z.array(item).max(most);
  return z.preprocess(
    (value, context) => {
      if (Array.isArray(value) && value.length > most) context.addIssue(`Expected at most ${most} items.`);
      return value;
    },
    least > 0 ? items.min(least) : items,
  );
}

export function isBatch(input: unknown): input is string[] | number[][] {
  return Array.isArray(input) && input.length > 0 && typeof input[0] !== "number";
}

/** A text or its token ids, or a batch of either. */
export function oneOrBatch(most: number): z.ZodType<string | number[] | string[] | number[][]> {
  return z.preprocess(
    // Inside the union, a batch that is too long would be blamed for not being token ids.
    (input, context) => {
      if (isBatch(input) && input.length > most) context.addIssue(`Expected at most ${most} items.`);
      return input;
    },
    z.union([z.string(), list(z.string(), most, 1), tokenIds, list(tokenIds, most, 1)]),
  );
}

type Tagged = z.ZodObject<{ type: z.ZodLiteral<string> }>;

/** An open union on `type`, as the APIs' own are: a type that is not listed becomes `other`. */
export function tagged<const Options extends readonly [Tagged, ...Tagged[]]>(
  options: Options,
): z.ZodType<z.output<Options[number]> | { type: "other"; sentType: string }> {
  const known = options.map((option) => option.shape.type.value);
  const otherType = z
    .string()
    .refine((type) => !known.includes(type), { abort: true })
    .meta({ not: { enum: known } });
  const other = z.object({ type: otherType }).transform(({ type }) => ({ type: "other" as const, sentType: type }));
  return z.union([z.discriminatedUnion("type", options), other]);
}

function isEmptyFor(schema: z.core.$ZodType, value: unknown): boolean {
  if (schema instanceof z.ZodUnion) return schema.options.some((option) => isEmptyFor(option, value));
  if (schema instanceof z.ZodPipe) return isEmptyFor(schema.out, value);
  if (schema instanceof z.ZodString || schema instanceof z.ZodEnum) return value === "";
  if (schema instanceof z.ZodArray) return Array.isArray(value) && value.length === 0;
  return schema instanceof z.ZodObject && isObject(value) && Object.keys(value).length === 0;
}

/** A field for which absent, null and its own kind of empty (`""`, `[]` or `{}`) all give undefined. */
export function optional<Schema extends z.ZodType>(
  schema: Schema,
): z.ZodOptional<z.ZodType<z.output<Schema> | undefined>> {
  const unset = (value: unknown): unknown => (value === null || isEmptyFor(schema, value) ? undefined : value);
  // The null never gets this far. It is declared so that /openapi.json is true.
  return z.preprocess(unset, schema.nullish()).optional() as z.ZodOptional<z.ZodType<z.output<Schema> | undefined>>;
}

type Optional<Schema extends z.ZodType> = ReturnType<typeof optional<Schema>>;

const BLANKS = [null, "", [], {}];

const isBlank = (value: unknown): boolean =>
  Array.isArray(value)
    ? value.length === 0
    : isObject(value)
      ? Object.keys(value).length === 0
      : value === null || value === "";

/** Gives a test of whether a value is blank or one of these, and so asks for nothing. */
function asksNothing(harmless: readonly unknown[]): (value: unknown) => boolean {
  const spellings = harmless.map((value) => JSON.stringify(value));
  return (value) => isBlank(value) || spellings.includes(JSON.stringify(value));
}

/** Like `optional`, but every kind of empty gives undefined. Releases that refused the field took those. */
export function blankable<Schema extends z.ZodType>(schema: Schema): Optional<Schema> {
  const unset = (value: unknown): unknown => (isBlank(value) ? undefined : value);
  return z.preprocess(unset, schema.nullish()).optional() as Optional<Schema>;
}

/** A field that earlier releases did not read, so that no value of it may be refused. A bad one is ignored. */
export function lenient<Schema extends z.ZodType>(schema: Schema): Optional<Schema> {
  const isValid = (value: unknown): boolean => schema.safeParse(value).success;
  const unset = (value: unknown): unknown => (!isBlank(value) && isValid(value) ? value : undefined);
  const field = z.preprocess(unset, schema.nullish()).optional() as Optional<Schema>;
  return ignoredIf(field, (value) => !isBlank(value) && !isValid(value));
}

/** Like `refused`, for a field that earlier releases took. The response's header names it instead. */
export function ignored(reason: string, ...harmless: readonly unknown[]): z.ZodOptional<z.ZodUnknown> {
  const isHarmless = asksNothing(harmless);
  const field = z.unknown().meta({ description: `Ignored, and named in X-Ignored-Fields. ${reason}` });
  return ignoredIf(field.optional(), (value) => !isHarmless(value));
}

/** A known field that would change the result, and that this server lacks. `harmless` values ask for nothing. */
export function refused(advice: string, ...harmless: readonly unknown[]): z.ZodOptional<z.ZodUnknown> {
  return z
    .unknown()
    .refine(asksNothing(harmless), { error: `This field is not supported. ${advice}`, params: { unsupported: true } })
    .meta({ description: `Refused when set. ${advice}`, enum: [...BLANKS, ...harmless] })
    .optional();
}

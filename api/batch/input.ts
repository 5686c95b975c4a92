// Reads the input file of `run-batch`, and gives each line the id by which a rerun finds its result.

import { createHash } from "node:crypto";
import * as z from "zod";
import { isObject } from "../../common/json.ts";
import { jsonObject, optional } from "../common/fields.ts";
import { ApiError, invalid, quoted } from "../http/api-error.ts";
import { checkSize, parseJson } from "../http/json-body.ts";
import { validate } from "../http/validate.ts";

const BatchRequest = z.object({
  custom_id: z.string().min(1),
  method: optional(z.string().regex(/^\s*POST\s*$/i, 'Expected "POST".')),
  url: z
    .string()
    .trim()
    .regex(/^\/[\w/-]+$/, "Expected a path, such as /v1/chat/completions."),
  body: jsonObject,
});
export type BatchRequest = z.output<typeof BatchRequest>;

export interface BatchLine {
  /** Names the line's result. It is a hash of the line and the model, so a rerun can tell which results still hold. */
  readonly id: string;
  readonly customId: string | null;
  readonly bytes: Uint8Array;
  /** Why the line cannot be run. */
  readonly fault?: string;
}

const utf8 = new TextDecoder("utf-8", { fatal: true });

function parseLine(bytes: Uint8Array): unknown {
  checkSize(bytes.length);
  let text: string;
  try {
    text = utf8.decode(bytes);
  } catch {
    throw invalid([], "This is not UTF-8 text. Save the file as UTF-8.");
  }
  if (text.trim() === "") return undefined;
  const value = parseJson(text);
  if (!isObject(value)) throw invalid([], "Expected one JSON object a line.");
  return value;
}

/** Lines are kept as bytes and parsed again when they run, since a parsed file is many times larger. */
export const requestOf = ({ bytes }: BatchLine): BatchRequest => validate(BatchRequest, parseLine(bytes));

/** Splits at LF, and leaves out the CR before it. */
export function* splitLines(file: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < file.length; ) {
    const found = file.indexOf(0x0a, start);
    const end = found < 0 ? file.length : found;
    yield file.subarray(start, end > start && file[end - 1] === 0x0d ? end - 1 : end);
    start = end + 1;
  }
}

/** Reads OpenAI's batch format. `model` is whatever says which model will answer. */
export function readBatch(file: Uint8Array, model: string): BatchLine[] {
  const lines: BatchLine[] = [];
  const firstUse = new Map<string, number>();
  let number = 0;
  for (const bytes of splitLines(file)) {
    number++;
    let customId: string | null = null;
    let fault: string | undefined;
    try {
      const value = parseLine(bytes);
      if (!isObject(value)) continue;
      if (typeof value.custom_id === "string") customId = value.custom_id;
      const { custom_id } = validate(BatchRequest, value);
      const earlier = firstUse.get(custom_id);
      if (earlier) throw invalid(["custom_id"], `Line ${earlier} already has ${quoted(custom_id)}. Make each unique.`);
      firstUse.set(custom_id, number);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fault = `Line ${number}: ${error.message}`;
    }
    const hash = createHash("sha256")
      .update(`${model}\n${fault ?? ""}\n`)
      .update(bytes)
      .digest("hex");
    lines.push({ id: `batch_req_${hash.slice(0, 32)}`, customId, bytes, fault });
  }
  return lines;
}

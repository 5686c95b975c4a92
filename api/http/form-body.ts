// Reads a multipart form as it arrives: its one file goes to disk, and its other fields are kept as text.

import { once } from "node:events";
import type { Readable } from "node:stream";
import Busboy, { type BusboyInstance } from "@fastify/busboy";
import { ApiError, invalid, quoted } from "./api-error.ts";
import type { Exchange } from "./exchange.ts";
import { LIMITS } from "./limits.ts";
import type { RequestMemory } from "./request-memory.ts";
import { SpooledFile } from "./spool.ts";
import { chunksOf } from "./upload.ts";

/** What a route that takes a form declares. */
export interface FormRules {
  /** Counts the bytes that all requests have on disk. */
  readonly disk: RequestMemory;
  readonly mostFileBytes: number;
  /** How the limit on the file is raised. */
  readonly advice: string;
  /** Throws if no request could succeed, before the body is read. */
  check(): void;
}

/** A field that is repeated, or named like `a[]` or `a[0]`, is a list. */
export type Form = Record<string, string | string[] | SpooledFile>;

const FILE = "file";
/** The memory that a body takes on its way to disk, in the runtime's buffers and the parser's. */
const PASSING_BYTES = 2 * 2 ** 20;
/** The parser is given this much at a time, which bounds what it holds. */
const SLICE_BYTES = 256 * 1024;

const malformed = (
  message = "The multipart body is cut short, or does not have the boundary that its Content-Type names.",
): ApiError => invalid([], message, "malformed_form");

/** Some clients give every field a file name, and some give the file none. */
const isPartAFile = (name?: string, type = "", fileName?: string): boolean =>
  name === FILE || (fileName !== undefined && /^(audio|video)\/|octet-stream/.test(type));

const misnamed = (name: string): ApiError => invalid([FILE], `Name the file's part "${FILE}", not ${quoted(name)}.`);

function parserFor(type: string): BusboyInstance {
  if (!/^multipart\/form-data\b/i.test(type)) {
    const example = "as in curl -F file=@speech.mp3";
    throw malformed(`This route takes multipart/form-data, ${example}, but got ${quoted(type || undefined)}.`);
  }
  try {
    const limits = { parts: LIMITS.formFields };
    return new Busboy({ headers: { "content-type": type }, limits, isPartAFile });
  } catch {
    throw malformed("The Content-Type has no boundary. Remove that header, and let the client set it.");
  }
}

function addField(form: Form, spelling: string, value: string): void {
  const name = spelling.replace(/\[\d*\]$/, "");
  const earlier = form[name];
  if (name === FILE) throw misnamed(spelling);
  form[name] = earlier === undefined && name === spelling ? value : ([earlier ?? [], value].flat() as string[]);
}

export async function readFormBody(exchange: Exchange, rules: FormRules): Promise<Form> {
  const { request, admission } = exchange;
  rules.check();
  const parser = parserFor(request.headers.get("content-type") ?? "");
  const form: Form = Object.create(null);
  const tooLarge = (): ApiError =>
    new ApiError(413, `The file is over the limit of ${rules.mostFileBytes / 2 ** 20} MiB. ${rules.advice}`, {
      path: [FILE],
    });
  const tooWordy = (): ApiError =>
    new ApiError(
      413,
      `The form has over ${LIMITS.formFields} fields or ${LIMITS.formBytes / 2 ** 20} MiB beside its file.`,
    );
  let [fileBytes, fieldBytes, bodyBytes] = [0, 0, 0];
  let saving: Promise<void> | undefined;
  const failure = new AbortController();
  const fail = (error: unknown): void => failure.abort(error);
  const signal = AbortSignal.any([admission.signal, failure.signal]);

  async function save(part: Readable): Promise<void> {
    const file = new SpooledFile(rules.disk, admission);
    form[FILE] = file;
    for await (const bytes of part) {
      fileBytes += bytes.length;
      if (fileBytes > rules.mostFileBytes) throw tooLarge();
      await file.append(bytes);
    }
  }

  parser.on("error", () => fail(malformed()));
  parser.on("partsLimit", () => fail(tooWordy()));
  parser.on("file", (name = "", part) => {
    part.on("error", () => fail(malformed()));
    if (name !== FILE) fail(misnamed(name));
    if (saving) fail(invalid([FILE], "There is more than one file. Send one in each request."));
    saving ??= save(part).catch(fail);
  });
  parser.on("field", (name = "", value, _isNameCut, isCut) => {
    try {
      fieldBytes += Buffer.byteLength(name + value);
      if (isCut || fieldBytes > LIMITS.formBytes) throw tooWordy();
      admission.hold(2 * value.length);
      addField(form, name, value);
    } catch (error) {
      fail(error);
    }
  });

  const checkSize = (bytes: number): void => {
    if (bytes > rules.mostFileBytes + LIMITS.formBytes) throw tooLarge();
  };
  try {
    for await (const chunk of chunksOf(exchange, checkSize, () => PASSING_BYTES, signal)) {
      for (let at = 0; at < chunk.length; at += SLICE_BYTES) {
        const slice = Buffer.from(chunk.buffer, chunk.byteOffset + at, Math.min(SLICE_BYTES, chunk.length - at));
        bodyBytes += slice.length;
        if (!parser.write(slice)) await once(parser, "drain", { signal });
        // Headers and text outside any part, with room for what the parser has yet to pass on.
        if (bodyBytes - fileBytes > LIMITS.formBytes + 2 * SLICE_BYTES) throw tooWordy();
      }
    }
    const finished = once(parser, "finish", { signal });
    parser.end();
    await finished;
    await saving;
    signal.throwIfAborted();
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  }
  admission.answered();
  return form;
}

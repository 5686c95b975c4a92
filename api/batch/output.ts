// The output file of `run-batch`, from which an interrupted run resumes.

import { Buffer } from "node:buffer";
import {
  appendFileSync,
  closeSync,
  fstatSync,
  fsyncSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
} from "node:fs";
import * as z from "zod";
import { SetupError } from "../../common/setup-error.ts";
import { quoted } from "../http/api-error.ts";
import { type BatchLine, splitLines } from "./input.ts";

const BatchResult = z.object({
  id: z.string(),
  custom_id: z.string().nullable(),
  response: z.object({ status_code: z.int(), request_id: z.string(), body: z.unknown() }).nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
});
export type BatchResult = z.output<typeof BatchResult>;

const RESULT_START = '{"id":"batch_req_';
const NEWLINE = Buffer.from("\n");

function parseResult(text: string): BatchResult | undefined {
  try {
    return BatchResult.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** A batch's results. Each is appended as it arrives, so the file is also the record from which a run carries on. */
export class BatchOutput {
  private readonly results = new Map<string, { readonly bytes: Uint8Array; readonly failed: boolean }>();
  private readonly path: string;

  /** Keeps the results of an earlier run that still hold. Refuses a file that holds anything else of value. */
  constructor(
    path: string,
    private readonly lines: readonly BatchLine[],
  ) {
    const file = openSync(path, "a");
    const isFile = fstatSync(file).isFile();
    closeSync(file);
    if (!isFile) throw new SetupError(`${path} is not a regular file. Name one with -o.`);
    this.path = realpathSync(path);

    const ids = new Set(lines.map((line) => line.id));
    const customIds = new Set(lines.map((line) => line.customId));
    for (const bytes of splitLines(readFileSync(path))) {
      const text = Buffer.from(bytes).toString().trim();
      const result = parseResult(text);
      // An interrupted run may have cut its last line anywhere.
      if (!result && RESULT_START.startsWith(text.slice(0, RESULT_START.length))) continue;
      if (!result || (result.response && !customIds.has(result.custom_id))) {
        const what = result
          ? `a result for ${quoted(result.custom_id)}, which the input lacks`
          : "something other than results";
        throw new SetupError(`${path} already holds ${what}. Remove the file, or name another with -o.`);
      }
      const isServerFault = (result.response?.status_code ?? 0) >= 500;
      if (ids.has(result.id) && !isServerFault) this.remember(result, bytes);
    }
  }

  get done(): number {
    return this.results.size;
  }

  get failed(): number {
    return this.results.values().reduce((count, { failed }) => count + Number(failed), 0);
  }

  has(line: BatchLine): boolean {
    return this.results.has(line.id);
  }

  add(result: BatchResult): void {
    const bytes = Buffer.from(JSON.stringify(result));
    appendFileSync(this.path, Buffer.concat([bytes, NEWLINE]));
    this.remember(result, bytes);
  }

  /** Replaces the file, atomically, with the results so far in the input's order. */
  rewrite(): void {
    const temporary = `${this.path}.${process.pid}.tmp`;
    const file = openSync(temporary, "w");
    try {
      for (const { id } of this.lines) {
        const result = this.results.get(id);
        if (result) appendFileSync(file, Buffer.concat([result.bytes, NEWLINE]));
      }
      fsyncSync(file);
      renameSync(temporary, this.path);
    } finally {
      closeSync(file);
      rmSync(temporary, { force: true });
    }
  }

  private remember({ id, error }: BatchResult, bytes: Uint8Array): void {
    this.results.set(id, { bytes, failed: error !== null });
  }
}

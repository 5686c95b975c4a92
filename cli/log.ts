// The server's log on stderr, as plain lines or JSON.

import type { RequestRecord } from "../api/http/request-record.ts";

let json = false;

/** From now on, every line is a JSON object. */
export function logAsJson(): void {
  json = true;
}

export const logsAsJson = (): boolean => json;

function write(line: string): void {
  process.stderr.write(`${line}\n`);
}

function writeJson(fields: object): void {
  write(JSON.stringify({ time: new Date().toISOString(), ...fields }));
}

export function log(message: string): void {
  if (json) writeJson({ message });
  else write(message);
}

/** A client's text is quoted unless it is plainly one word, so that it can forge neither a field nor a line. */
function word(value: string | number): string {
  const text = `${value}`;
  if (/^[\w./:@[\]-]+$/.test(text)) return text;
  return JSON.stringify(text).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** `2030-01-02T03:04:05.678Z POST /v1/messages 200 request_id=req_4f duration_ms=310 model=qwen output_tokens=12` */
export function logRequest(record: RequestRecord): void {
  const { method, path, status, ...rest } = record;
  const fields = Object.entries(rest).flatMap(([key, value]) => (value === undefined ? [] : `${key}=${word(value)}`));
  if (json) writeJson({ message: "request", ...record });
  else write([new Date().toISOString(), word(method), word(path), status, ...fields].join(" "));
}

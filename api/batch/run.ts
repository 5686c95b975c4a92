// Runs a batch's lines through the app, many at once.

import { mergeExact, stringifyExact } from "../../common/exact-json.ts";
import type { App } from "../http/listen.ts";
import { randomId } from "../http/stamps.ts";
import { type BatchLine, requestOf } from "./input.ts";
import type { BatchOutput, BatchResult } from "./output.ts";

/** The parts of an error that are the same in every dialect's envelope. */
interface AnyEnvelope {
  readonly message?: string;
  readonly error?: { readonly message: string; readonly code?: string | null };
}

async function runLine(app: App, line: BatchLine, signal: AbortSignal): Promise<BatchResult> {
  const head = { id: line.id, custom_id: line.customId };
  if (line.fault) return { ...head, response: null, error: { code: "invalid_line", message: line.fault } };
  const { url, body } = requestOf(line);
  const init = { method: "POST", body: stringifyExact(mergeExact(body, { stream: null })), signal };
  const answer = await app(new Request(`http://batch${url}`, init));
  const response = { status_code: answer.status, request_id: randomId("req_"), body: await answer.json() };
  if (answer.ok) return { ...head, response, error: null };
  const { error, message = error?.message ?? "" } = response.body as AnyEnvelope;
  return {
    ...head,
    response,
    error: { code: error?.code ?? (answer.status < 500 ? "invalid_request" : "server_error"), message },
  };
}

export interface BatchRun {
  readonly app: App;
  readonly lines: readonly BatchLine[];
  readonly output: BatchOutput;
  readonly concurrency: number;
  /** Stops the run. What was under way is dropped, and runs again next time. */
  readonly signal: AbortSignal;
}

/** Sends each line that has no result yet through the same routes as HTTP. */
export async function runBatch({ app, lines, output, concurrency, signal }: BatchRun): Promise<void> {
  output.rewrite();
  const waiting = lines.filter((line) => !output.has(line)).values();
  const failure = new AbortController();
  const stopped = AbortSignal.any([signal, failure.signal]);
  const work = async (): Promise<void> => {
    for (const line of waiting) {
      const result = await runLine(app, line, AbortSignal.any([stopped]));
      if (stopped.aborted) return;
      output.add(result);
    }
  };
  // Every request has ended before this returns, so none is left to fail when the models close.
  const workers = Array.from({ length: concurrency }, work);
  try {
    await Promise.all(workers);
  } finally {
    failure.abort();
    await Promise.allSettled(workers);
  }
  output.rewrite();
}

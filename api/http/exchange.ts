// Follows one request to its end: its id, its place among those in flight, and its log line.

import { inspect } from "node:util";
import type { Reply } from "../../engine/outputs/event.ts";
import { ApiError, CLIENT_LEFT } from "./api-error.ts";
import { droppedHeader } from "./dropped-header.ts";
import { randomId } from "./stamps.ts";
import { shuttingDown, type Traffic } from "./traffic.ts";

/** What the log keeps of a request. No header, query, body or error message: those hold keys and prompts. */
export interface RequestRecord {
  readonly request_id: string;
  readonly method: string;
  readonly path: string;
  /** For a stream that broke off after its 200, the status that it would have had. 499: the client left. */
  readonly status: number;
  readonly duration_ms: number;
  readonly model?: string;
  readonly prompt_tokens?: number;
  readonly cached_tokens?: number;
  readonly output_tokens?: number;
  /** The error's code, or else the field at fault. */
  readonly error?: string;
}

export interface Log {
  request(record: RequestRecord): void;
  /** A failure that is the server's own. */
  fault(report: string): void;
}

const USABLE_ID = /^[!-~]{1,200}$/;

export class Exchange {
  readonly id: string;
  /** What the response carries, even if it is an error. */
  readonly headers: Record<string, string>;
  /** Set for probes, which would drown the log. */
  quiet = false;
  private readonly began = performance.now();
  private served: { readonly model: string; readonly reply: Pick<Reply, "usage"> } | undefined;
  private admitted = false;
  private ended = false;

  constructor(
    readonly request: Request,
    private readonly path: string,
    private readonly traffic: Traffic,
    private readonly log: Log,
  ) {
    const sent = request.headers.get("x-request-id") ?? "";
    this.id = USABLE_ID.test(sent) ? sent : randomId("req_");
    this.headers = { "x-request-id": this.id };
  }

  /** Takes a place in the queue, which `end` gives back. */
  admit(): void {
    this.traffic.enter();
    this.admitted = true;
  }

  readonly track = (model: string, reply: Pick<Reply, "usage" | "dropped">): void => {
    this.served = { model, reply };
    Object.assign(this.headers, droppedHeader(reply.dropped ?? []));
  };

  /** Words a failure for the client. */
  explain(error: unknown): ApiError {
    if (error instanceof ApiError) return error;
    if (error instanceof DOMException && error.name === "AbortError") return new ApiError(CLIENT_LEFT, error.message);
    if (this.traffic.phase === "stopped") return shuttingDown();
    this.log.fault(`Request ${this.id} failed: ${inspect(error)}`);
    return new ApiError(500, error instanceof Error ? error.message : String(error));
  }

  /** Only the first call counts. */
  end(outcome: number | ApiError): void {
    if (this.ended) return;
    this.ended = true;
    if (this.admitted) this.traffic.leave();
    const error = typeof outcome === "number" ? undefined : outcome;
    if (this.quiet && !error) return;
    const usage = this.served?.reply.usage;
    this.log.request({
      request_id: this.id,
      method: this.request.method,
      path: this.path.slice(0, 200),
      status: typeof outcome === "number" ? outcome : outcome.status,
      duration_ms: Math.round(performance.now() - this.began),
      model: this.served?.model,
      prompt_tokens: usage?.promptTokens,
      cached_tokens: usage?.cachedTokens,
      output_tokens: usage?.outputTokens,
      error: error?.code ?? error?.param,
    });
  }
}

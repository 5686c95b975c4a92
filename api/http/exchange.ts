// Follows one request to its end: its id, its admission, its stalls, and its log line.

import { clearTimeout, setTimeout } from "node:timers";
import { inspect } from "node:util";
import { Admission, type Resources } from "./admission.ts";
import { ApiError, CLIENT_LEFT } from "./api-error.ts";
import type { Connection } from "./connection.ts";
import { droppedHeader, ignoredHeader } from "./dropped-header.ts";
import type { HttpMetrics } from "./http-metrics.ts";
import { type RequestRecord, replyFields, type Tracked } from "./request-record.ts";
import { randomId, USABLE_ID } from "./stamps.ts";
import { traceparentOf } from "./traceparent.ts";
import { shuttingDown } from "./traffic.ts";

export type { Tracked };

/** What a request's log line and headers take from its body. */
export interface BodyNotes {
  readonly requestId?: string;
  /** The fields that would change the result in vLLM, and have no effect here. */
  readonly ignored?: readonly string[];
}

export interface Log {
  request(record: RequestRecord): void;
  /** A failure that is the server's own. */
  fault(report: string): void;
}

export interface Service extends Resources {
  readonly log: Log;
  readonly httpMetrics: HttpMetrics;
  readonly stallMs: number;
}

const STALLED = { upload: "The body stopped arriving, or came too slowly,", answer: "The answer was not read" };
/** The start of the engine client's message. The log has the cause already. */
const ENGINE_DOWN = "The engine cannot be started";
const utf8 = new TextEncoder();

export class Exchange {
  id: string;
  /** What the response carries, even if it is an error. */
  readonly headers: Record<string, string>;
  readonly admission: Admission;
  /** Set for probes, which would drown the log. */
  quiet = false;
  keyName: string | undefined;
  /** Of the bodies, so far. */
  receivedBytes = 0;
  private sentBytes = 0;
  private readonly began = performance.now();
  private served: { readonly model: string; readonly reply: Tracked } | undefined;
  private ended = false;

  constructor(
    readonly request: Request,
    readonly connection: Connection,
    private readonly to: { readonly path: string; readonly pattern?: string },
    private readonly service: Service,
  ) {
    this.admission = new Admission(service, request.signal);
    const sent = request.headers.get("x-request-id") ?? "";
    this.id = USABLE_ID.test(sent) ? sent : randomId("req_");
    this.headers = { "x-request-id": this.id };
  }

  /** Ends the request and its connection after the stall timeout, unless the function that it gives is called first. */
  watch(what: keyof typeof STALLED): () => void {
    const { stallMs } = this.service;
    if (!Number.isFinite(stallMs)) return () => {};
    const timer = setTimeout(() => {
      const message = `${STALLED[what]} for ${stallMs / 1000} s, which is the server's --stall-timeout.`;
      const error = new ApiError(408, message, { code: "client_stalled" });
      this.end(error);
      this.admission.refuse(error);
      this.connection.close();
    }, stallMs);
    timer.unref();
    return () => clearTimeout(timer);
  }

  readonly track = (model: string, reply: Tracked): void => {
    this.served = { model, reply };
    Object.assign(this.headers, droppedHeader(reply.dropped ?? []));
  };

  readonly note = ({ requestId = "", ignored = [] }: BodyNotes): void => {
    // As in vLLM, the header outranks the field.
    if (USABLE_ID.test(requestId) && this.id !== this.request.headers.get("x-request-id")) this.id = requestId;
    Object.assign(this.headers, { "x-request-id": this.id }, ignoredHeader(ignored));
  };

  /** Encodes and counts a part of the answer. */
  write(text: string): Uint8Array<ArrayBuffer> {
    const bytes = utf8.encode(text);
    this.sentBytes += bytes.length;
    return bytes;
  }

  /** Words a failure for the client. */
  explain(error: unknown): ApiError {
    if (error instanceof ApiError) return error;
    if (error instanceof DOMException && error.name === "AbortError") return new ApiError(CLIENT_LEFT, error.message);
    if (this.service.traffic.phase === "stopped") return shuttingDown();
    if (error instanceof Error && error.message.startsWith(ENGINE_DOWN)) {
      return new ApiError(503, error.message, { code: "engine_unavailable" });
    }
    this.service.log.fault(`Request ${this.id} failed: ${inspect(error)}`);
    return new ApiError(500, error instanceof Error ? error.message : String(error));
  }

  /** Only the first call counts. */
  end(outcome: number | ApiError): void {
    if (this.ended) return;
    this.ended = true;
    this.admission.leave();
    const error = typeof outcome === "number" ? undefined : outcome;
    if (this.quiet && !error) return;
    const milliseconds = performance.now() - this.began;
    const record: RequestRecord = {
      request_id: this.id,
      method: this.request.method,
      path: this.to.path.slice(0, 200),
      status: typeof outcome === "number" ? outcome : outcome.status,
      duration_ms: Math.round(milliseconds),
      ...(this.served && replyFields(this.served.model, this.served.reply)),
      error: error?.code ?? error?.param,
      reason: outcome === CLIENT_LEFT ? "client_left" : error?.reason,
      key: this.keyName,
      traceparent: traceparentOf(this.request.headers),
    };
    const { receivedBytes, sentBytes } = this;
    const measures = { handler: this.to.pattern, seconds: milliseconds / 1000, receivedBytes, sentBytes };
    this.service.httpMetrics.count(record, measures);
    this.service.log.request(record);
  }
}

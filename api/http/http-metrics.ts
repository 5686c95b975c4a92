// Counts requests by route, status and reason, and tokens by the name of their key.

import { Histogram, Summary } from "../../engine/metrics/histogram.ts";
import { Labelled } from "../../engine/metrics/labelled.ts";
import { CLIENT_LEFT } from "./api-error.ts";
import type { RequestRecord } from "./request-record.ts";

// vLLM's buckets, in seconds.
const BY_ROUTE = [0.1, 0.5, 1];
const OVERALL = [0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 7.5, 10, 30, 60];

/** As in vLLM, these are left out of the `http_` series. */
const POLLED = new Set(["/metrics", "/health", "/health_generate", "/load", "/ping", "/version", "/server_info"]);
const METHODS = new Set(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]);

/** What the metrics need of a request beyond its log line. */
export interface Measures {
  /** The route's pattern, and never the client's path. */
  readonly handler: string | undefined;
  readonly seconds: number;
  readonly receivedBytes: number;
  readonly sentBytes: number;
}

export class HttpMetrics {
  readonly requests = new Labelled(() => ({ count: 0 }));
  readonly failures = new Labelled(() => ({ count: 0 }));
  readonly seconds = new Labelled(() => new Histogram(BY_ROUTE));
  readonly allSeconds = new Histogram(OVERALL);
  readonly bytes = new Labelled(() => ({ received: new Summary(), sent: new Summary() }));
  readonly keyTokens = new Labelled(() => ({ prompt: 0, cached: 0, output: 0 }));

  /** With `firstName`, which gives the name by which a model's series go, tokens are counted by key. */
  constructor(private readonly firstName?: (model: string) => string) {}

  count(record: RequestRecord, { handler = "none", seconds, receivedBytes, sentBytes }: Measures): void {
    const { status, reason, key, model } = record;
    if (reason) this.failures.at({ handler, reason, status: `${status}` }).count++;
    if (this.firstName && key !== undefined && model !== undefined) {
      const tokens = this.keyTokens.at({ key, model_name: this.firstName(model) });
      tokens.prompt += record.prompt_tokens ?? 0;
      tokens.cached += record.cached_tokens ?? 0;
      tokens.output += record.output_tokens ?? 0;
    }
    if (POLLED.has(handler)) return;
    const method = METHODS.has(record.method) ? record.method : "OTHER";
    // vLLM answers a client that has left with a 200, so alerts that were written for it expect no error here.
    const group = status === CLIENT_LEFT ? 2 : Math.floor(status / 100);
    this.requests.at({ handler, method, status: `${group}xx` }).count++;
    this.seconds.at({ handler, method }).observe(seconds);
    this.allSeconds.observe(seconds);
    const bytes = this.bytes.at({ handler });
    bytes.received.observe(receivedBytes);
    bytes.sent.observe(sentBytes);
  }
}

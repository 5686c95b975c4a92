// The HTTP app, a function from Request to Response: guards a request, routes it, and sends the answer or error.

import { priorityOf } from "./common/priority.ts";
import { ApiError } from "./http/api-error.ts";
import { type Bounds, UNBOUNDED } from "./http/bounds.ts";
import { type BrowserRules, checkHost, corsHeaders } from "./http/browser-guard.ts";
import type { Connection } from "./http/connection.ts";
import { Exchange, type Log } from "./http/exchange.ts";
import { readFormBody } from "./http/form-body.ts";
import { HttpMetrics } from "./http/http-metrics.ts";
import { readJsonBody } from "./http/json-body.ts";
import { JSON_HEADERS, jsonResponse } from "./http/json-response.ts";
import { KeyRing } from "./http/key-guard.ts";
import type { App } from "./http/listen.ts";
import { RequestMemory } from "./http/request-memory.ts";
import { type AppOptions, type Route, TextAnswer } from "./http/route.ts";
import { type Destination, destinationOf, notFound, parameterOf } from "./http/router.ts";
import { Streamed, sseResponse } from "./http/sse.ts";
import { Sweeper } from "./http/sweeper.ts";
import { Traffic } from "./http/traffic.ts";
import { discardBody } from "./http/upload.ts";
import { UploadGate } from "./http/upload-gate.ts";
import { openai } from "./openai/dialect.ts";
import { pageResponse } from "./page/mount.ts";
import { createRoutes } from "./routes.ts";

type Keys = KeyRing | readonly string[];

const ringOf = (keys: Keys = []): KeyRing => (keys instanceof KeyRing ? keys : new KeyRing(keys));

/** What a server adds to its routes. Without these, an app lets every program in and logs only its own faults. */
export interface ServiceOptions extends Pick<AppOptions, "catalogue"> {
  readonly keys?: Keys;
  /** For the routes marked `admin`, which exist only if there is one. */
  readonly adminKeys?: Keys;
  /** Whether /metrics counts tokens by the name of their key. */
  readonly countsByKey?: boolean;
  /** Whether /server_info and /reset_prefix_cache exist. */
  readonly devMode?: boolean;
  readonly browsers?: BrowserRules;
  readonly traffic?: Traffic;
  readonly bounds?: Bounds;
  /** Whether requests may give a priority. Otherwise it is ignored, whatever it is. */
  readonly readsPriority?: boolean;
  readonly log?: Log;
  /** A stream is quiet for at most twice this. */
  readonly heartbeatMs?: number;
}

/** Far below the 30 or 60 seconds after which proxies and clients commonly give up. */
const HEARTBEAT_MS = 3000;

const NO_CONNECTION: Connection = { address: "", close() {} };

const ERROR_HEADERS: Readonly<Record<number, Record<string, string>>> = {
  401: { "www-authenticate": "Bearer" },
  408: { connection: "close" },
  503: { "retry-after": "1" },
};

export function createApp(options: Omit<AppOptions, "traffic" | "bounds"> & ServiceOptions): App {
  const { traffic = new Traffic(), browsers = { origins: [], hosts: ["*"] }, heartbeatMs = HEARTBEAT_MS } = options;
  const { log = { request: () => {}, fault: console.error }, bounds = UNBOUNDED } = options;
  const [keys, adminKeys] = [ringOf(options.keys), ringOf(options.adminKeys)];
  const firstName = (name: string): string =>
    options.models.find(({ names }) => names.includes(name))?.names[0] ?? name;
  const httpMetrics = new HttpMetrics(options.countsByKey ? firstName : undefined);
  const routes = createRoutes(
    { ...options, traffic, bounds },
    { httpMetrics, hasAdmin: !adminKeys.isOpen, devMode: options.devMode },
  );
  const memory = new RequestMemory(bounds.requestBytes);
  const sweeper = new Sweeper(bounds.requestBytes * 1.5);
  const service = {
    traffic,
    memory,
    sweeper,
    uploads: new UploadGate(bounds.uploadBytes),
    log,
    httpMetrics,
    stallMs: bounds.stallMs,
  };

  async function run(route: Route, path: string, client: string, exchange: Exchange): Promise<Response> {
    const { request, admission, track, note } = exchange;
    // Admitted before its body is read, so that a refusal costs no memory.
    if (route.body) admission.enter(client);
    const body = route.body && (await (route.form ? readFormBody(exchange, route.form) : readJsonBody(exchange)));
    admission.churn(Number(request.headers.get("content-length")) || 0);
    if (route.body && options.readsPriority) admission.priority = priorityOf(request.headers, body);
    const query = route.query ? Object.fromEntries(new URL(request.url, "http://host").searchParams) : {};
    const call = {
      headers: request.headers,
      parameter: parameterOf(route, path),
      query,
      caller: admission,
      track,
      note,
    };
    const result = await route.handle(body, call);
    admission.answered();
    admission.signal.throwIfAborted();
    if (route.stream && result instanceof Streamed) {
      return sseResponse(result, route.stream.framing, heartbeatMs, exchange);
    }
    const plain = route.textType ? new TextAnswer(result as string, route.textType) : result;
    if (!(plain instanceof TextAnswer)) return jsonResponse(result, exchange);
    const bytes = exchange.write(plain.text);
    exchange.end(200);
    return new Response(bytes, { headers: { "content-type": plain.mediaType } });
  }

  async function answer(to: Destination, exchange: Exchange): Promise<Response> {
    const { request, headers } = exchange;
    checkHost(request.headers, browsers);
    Object.assign(headers, corsHeaders(request, browsers));
    // A browser sends no key with a preflight, or when it opens the page.
    const isPreflight = "access-control-allow-methods" in headers;
    if (isPreflight) return new Response(null, { status: 204 });
    const page = to.route ? undefined : await pageResponse(request);
    if (page) return page;

    const holder =
      to.route?.probe === "public" ? undefined : (to.route?.admin ? adminKeys : keys).check(request.headers);
    exchange.keyName = holder?.name;
    const client = holder?.client ?? exchange.connection.address;
    if (to.route) return run(to.route, to.path, client, exchange);
    if (to.allow.length === 0) throw notFound(routes, to.path);
    headers.allow = to.allow.join(", ");
    throw new ApiError(405, `Use ${headers.allow} on this route, not ${request.method}.`);
  }

  return async (request, connection = NO_CONNECTION) => {
    const to = destinationOf(request, routes, openai);
    const exchange = new Exchange(request, connection, to, service);
    exchange.quiet = to.route?.probe !== undefined;
    const response = await answer(to, exchange).catch(async (failure) => {
      const error = exchange.explain(failure);
      const bytes = exchange.write(JSON.stringify(to.dialect.error(error)));
      exchange.end(error);
      if (error.status !== 408) await discardBody(exchange);
      return new Response(bytes, {
        status: error.status,
        headers: { ...JSON_HEADERS, ...ERROR_HEADERS[error.status] },
      });
    });
    for (const [name, value] of Object.entries(exchange.headers)) response.headers.set(name, value);
    return response;
  };
}

// The HTTP app, a function from Request to Response: guards a request, routes it, and sends the answer or error.

import { ApiError } from "./http/api-error.ts";
import { type BrowserRules, checkHost, corsHeaders } from "./http/browser-guard.ts";
import { Exchange, type Log } from "./http/exchange.ts";
import { readJsonBody } from "./http/json-body.ts";
import { keyCheck } from "./http/key-guard.ts";
import type { App } from "./http/listen.ts";
import type { AppOptions, Route } from "./http/route.ts";
import { type Destination, destinationOf, notFound, parameterOf } from "./http/router.ts";
import { Streamed, sseResponse } from "./http/sse.ts";
import { Traffic } from "./http/traffic.ts";
import { openai } from "./openai/dialect.ts";
import { pageResponse } from "./page/mount.ts";
import { createRoutes } from "./routes.ts";

/** What a server adds to its routes. Without these, an app lets every program in and logs only its own faults. */
export interface ServiceOptions {
  readonly keys?: readonly string[];
  readonly browsers?: BrowserRules;
  readonly traffic?: Traffic;
  readonly log?: Log;
  /** A stream is quiet for at most twice this. */
  readonly heartbeatMs?: number;
}

/** Far below the 30 or 60 seconds after which proxies and clients commonly give up. */
const HEARTBEAT_MS = 3000;

const ERROR_HEADERS: Readonly<Record<number, Record<string, string>>> = {
  401: { "www-authenticate": "Bearer" },
  503: { "retry-after": "1" },
};

export function createApp(options: Omit<AppOptions, "traffic"> & ServiceOptions): App {
  const { traffic = new Traffic(), browsers = { origins: [], hosts: ["*"] }, heartbeatMs = HEARTBEAT_MS } = options;
  const { log = { request: () => {}, fault: console.error } } = options;
  const routes = createRoutes({ ...options, traffic });
  const checkKey = keyCheck(options.keys ?? []);

  async function run(route: Route, path: string, exchange: Exchange): Promise<Response> {
    const { request, track } = exchange;
    // Admitted before its body is read, so that a refusal costs no memory.
    if (route.body) exchange.admit();
    const body = route.body && (await readJsonBody(request));
    const result = await route.handle(body, { parameter: parameterOf(route, path), signal: request.signal, track });
    if (route.stream && result instanceof Streamed) {
      return sseResponse(result, route.stream.framing, heartbeatMs, exchange);
    }
    const response = route.textType
      ? new Response(result as string, { headers: { "content-type": route.textType } })
      : Response.json(result);
    exchange.end(200);
    return response;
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

    if (to.route?.probe !== "public") checkKey(request.headers);
    if (to.route) return run(to.route, to.path, exchange);
    if (to.allow.length === 0) throw notFound(routes, to.path);
    headers.allow = to.allow.join(", ");
    throw new ApiError(405, `Use ${headers.allow} on this route, not ${request.method}.`);
  }

  return async (request) => {
    const to = destinationOf(request, routes, openai);
    const exchange = new Exchange(request, to.path, traffic, log);
    exchange.quiet = to.route?.probe !== undefined;
    const response = await answer(to, exchange).catch((failure) => {
      const error = exchange.explain(failure);
      exchange.end(error);
      return Response.json(to.dialect.error(error), { status: error.status, headers: ERROR_HEADERS[error.status] });
    });
    for (const [name, value] of Object.entries(exchange.headers)) response.headers.set(name, value);
    return response;
  };
}

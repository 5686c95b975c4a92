import { ApiError, quoted, toApiError } from "./api-error.ts";
import { readJsonBody } from "./json-body.ts";
import type { Dialect, Route } from "./route.ts";
import { Streamed, sseResponse } from "./sse.ts";

export type App = (request: Request) => Promise<Response>;

/** The value of the route's parameter, `""` if it has none, or undefined if the path is not the route's. */
function match({ path: pattern }: Route, path: string): string | undefined {
  const prefix = pattern.indexOf("{");
  if (prefix < 0) return path === pattern ? "" : undefined;
  return path.startsWith(pattern.slice(0, prefix)) ? path.slice(prefix) : undefined;
}

/** A base URL typed with a trailing slash doubles one, or leaves one at the end. */
function pathOf(request: Request): string {
  // The URL is relative when the client sent no Host header.
  const steps = (URL.parse(request.url, "http://host")?.pathname ?? "").split("/");
  return `/${steps.filter((step) => step !== "").join("/")}`;
}

function decoded(parameter: string): string {
  try {
    return decodeURIComponent(parameter);
  } catch {
    throw new ApiError(400, `The path has a broken percent escape in ${quoted(parameter)}.`);
  }
}

function notFound(routes: readonly Route[], path: string): ApiError {
  const meant = routes.find((route) => route.path === `/v1${path}` || `/v1${route.path}` === path);
  const advice = meant ? `Check the client's base URL: the route is ${meant.path}.` : "/openapi.json lists the routes.";
  return new ApiError(404, `There is no route ${quoted(path)}. ${advice}`);
}

function errorResponse(dialect: Dialect, error: ApiError, headers?: Record<string, string>): Response {
  return Response.json(dialect.error(error), { status: error.status, headers });
}

async function answer(route: Route, parameter: string, request: Request, heartbeatMs: number): Promise<Response> {
  try {
    const body = route.body && (await readJsonBody(request));
    const result = await route.handle(body, { parameter: decoded(parameter), signal: request.signal });
    return route.stream && result instanceof Streamed
      ? sseResponse(result, route.stream.framing, heartbeatMs)
      : Response.json(result);
  } catch (error) {
    return errorResponse(route.dialect, toApiError(error));
  }
}

/** `fallback` words the errors that belong to no route. */
export function createRouter(routes: readonly Route[], fallback: Dialect, heartbeatMs: number): App {
  return async (request) => {
    const path = pathOf(request);
    const method = request.method === "HEAD" ? "GET" : request.method;
    const here = routes.filter((route) => match(route, path) !== undefined);
    const route = here.find((candidate) => candidate.method === method);
    if (route) return answer(route, match(route, path) ?? "", request, heartbeatMs);
    if (!here[0]) return errorResponse(fallback, notFound(routes, path));
    const allow = here.map((candidate) => candidate.method).join(", ");
    return errorResponse(here[0].dialect, new ApiError(405, `Use ${allow} on this route, not ${method}.`), { allow });
  };
}

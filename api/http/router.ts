// Matches a request's method and path to a route.

import { ApiError, quoted } from "./api-error.ts";
import type { Dialect, Route } from "./route.ts";

/** Where a request goes. With no route, `dialect` words the error and `allow` lists the path's methods. */
export type Destination = { readonly path: string; readonly pattern?: string; readonly dialect: Dialect } & (
  | { readonly route: Route }
  | { readonly route?: undefined; readonly allow: readonly string[] }
);

/** The text that stands for the route's `{parameter}`: `""` if it has none, and undefined if the path is another's. */
function match({ path: pattern, parameter: form }: Route, path: string): string | undefined {
  const [before = "", after] = pattern.split(/\{\w+\}/);
  if (after === undefined) return path === pattern ? "" : undefined;
  const text = path.slice(before.length, path.length - after.length);
  return path === before + text + after && (form?.test(text) ?? true) ? text : undefined;
}

/** A base URL typed with a trailing slash doubles one, or leaves one at the end. */
function pathOf(request: Request): string {
  // The URL is relative when the client sent no Host header.
  const steps = (URL.parse(request.url, "http://host")?.pathname ?? "").split("/");
  return `/${steps.filter((step) => step !== "").join("/")}`;
}

export function destinationOf(request: Request, routes: readonly Route[], fallback: Dialect): Destination {
  const path = pathOf(request);
  const method = request.method === "HEAD" ? "GET" : request.method;
  const here = routes.filter((route) => match(route, path) !== undefined);
  const route = here.find((candidate) => candidate.method === method);
  if (route) return { path, pattern: route.path, dialect: route.dialect, route };
  const allow = here.map((candidate) => candidate.method);
  return { path, pattern: here[0]?.path, dialect: here[0]?.dialect ?? fallback, allow };
}

/** The value of the route's `{parameter}`, or `""` if it has none. */
export function parameterOf(route: Route, path: string): string {
  const parameter = match(route, path) ?? "";
  try {
    return decodeURIComponent(parameter);
  } catch {
    throw new ApiError(400, `The path has a broken percent escape in ${quoted(parameter)}.`, {
      reason: "malformed_path",
    });
  }
}

export function notFound(routes: readonly Route[], path: string): ApiError {
  const meant = routes.find((route) => route.path === `/v1${path}` || `/v1${route.path}` === path);
  const advice = meant ? `Check the client's base URL: the route is ${meant.path}.` : "/openapi.json lists the routes.";
  return new ApiError(404, `There is no route ${quoted(path)}. ${advice}`, { reason: "unknown_route" });
}

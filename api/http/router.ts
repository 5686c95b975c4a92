// Matches a request's method and path to a route.

import { ApiError, quoted } from "./api-error.ts";
import type { Dialect, Route } from "./route.ts";

/** Where a request goes. With no route, `dialect` words the error and `allow` lists the path's methods. */
export type Destination = { readonly path: string; readonly dialect: Dialect } & (
  | { readonly route: Route }
  | { readonly route?: undefined; readonly allow: readonly string[] }
);

function matches({ path: pattern }: Route, path: string): boolean {
  const prefix = pattern.indexOf("{");
  return prefix < 0 ? path === pattern : path.startsWith(pattern.slice(0, prefix));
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
  const here = routes.filter((route) => matches(route, path));
  const route = here.find((candidate) => candidate.method === method);
  if (route) return { path, dialect: route.dialect, route };
  return { path, dialect: here[0]?.dialect ?? fallback, allow: here.map((candidate) => candidate.method) };
}

/** The value of the route's `{parameter}`, or `""` if it has none. */
export function parameterOf({ path: pattern }: Route, path: string): string {
  const parameter = pattern.includes("{") ? path.slice(pattern.indexOf("{")) : "";
  try {
    return decodeURIComponent(parameter);
  } catch {
    throw new ApiError(400, `The path has a broken percent escape in ${quoted(parameter)}.`);
  }
}

export function notFound(routes: readonly Route[], path: string): ApiError {
  const meant = routes.find((route) => route.path === `/v1${path}` || `/v1${route.path}` === path);
  const advice = meant ? `Check the client's base URL: the route is ${meant.path}.` : "/openapi.json lists the routes.";
  return new ApiError(404, `There is no route ${quoted(path)}. ${advice}`);
}

// Keeps foreign web pages out: the checks on Host and Origin, and the CORS headers.

import { ApiError, quoted } from "./api-error.ts";

/** Which web pages may use the server. */
export interface BrowserRules {
  /** Origins besides the server's own, or `*`. */
  readonly origins: readonly string[];
  /** Host names besides this machine's own, or `*`. */
  readonly hosts: readonly string[];
}

/** Addresses, and names that no public DNS server can point here. */
const LOCAL_HOST = /^(|[\d.]+|\[[\da-f:.]+\]|(.+\.)?localhost|host\.(docker|containers)\.internal)$/;

const allows = (list: readonly string[], item: string): boolean => list.includes("*") || list.includes(item);

/** Stops DNS rebinding, in which a foreign page's Origin matches Host, so that only the host name shows it. */
export function checkHost(headers: Headers, { hosts }: BrowserRules): void {
  const name = (headers.get("host") ?? "").toLowerCase().replace(/\.?(:\d*)?$/, "");
  if (allows(hosts, name) || LOCAL_HOST.test(name)) return;
  const message = `This server does not answer to the host name ${quoted(name)}. Add it to --allowed-hosts, or set --api-key.`;
  throw new ApiError(403, message, { code: "host_not_allowed" });
}

/** The CORS headers for a request's answer. Throws a 403 for a foreign page, which CORS alone would let POST. */
export function corsHeaders({ method, headers }: Request, { origins }: BrowserRules): Record<string, string> {
  const origin = headers.get("origin");
  if (origin === null) return {};
  if (allows(origins, origin.toLowerCase())) {
    return {
      "access-control-allow-origin": origin,
      "access-control-expose-headers": "x-request-id, retry-after, x-dropped-keywords, x-ignored-fields",
      vary: "origin",
      ...(method === "OPTIONS" && {
        "access-control-allow-methods": "GET, POST, DELETE",
        "access-control-allow-headers": headers.get("access-control-request-headers") ?? "",
        "access-control-allow-private-network": "true",
        "access-control-max-age": "600",
      }),
    };
  }
  // Behind a proxy that rewrites Host, only the browser knows that the page is the server's own.
  if (headers.get("sec-fetch-site") === "same-origin" || URL.parse(origin)?.host === headers.get("host")) return {};
  const message = `Pages from ${quoted(origin)} may not use this server. Add the origin to --allowed-origins.`;
  throw new ApiError(403, message, { code: "origin_not_allowed" });
}

// Sends HTTP requests to an OpenAI-compatible server, and words what went wrong.

import { SetupError } from "../../common/setup-error.ts";
import { at, parsed, textOf } from "./json.ts";

export interface Outgoing {
  readonly method: "GET" | "POST";
  readonly headers: Record<string, string>;
  readonly body: string | undefined;
  readonly signal: AbortSignal | undefined;
}

/** Carries a request, and follows no redirect: nothing is sent to an address that the user did not give. */
export type Transport = (url: string, request: Outgoing) => Promise<Response>;

export interface Endpoint {
  /** What an OpenAI client calls the base URL, such as `http://127.0.0.1:8000/v1`. */
  readonly base: string;
  readonly key?: string;
  /** Ends every request. */
  readonly signal?: AbortSignal;
  /** Default: fetch. */
  readonly transport?: Transport;
}

export interface Received {
  readonly status: number;
  readonly contentType: string;
  readonly text: string;
}

/** A request that got no whole answer. The message is a phrase, and may quote the server. */
export class RequestFailure extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export const LOCAL_SERVER = "http://127.0.0.1:8000";

/** Far above any body or event that these commands ask for. */
export const MOST_BYTES = 16 * 2 ** 20;

/** Takes a server's address, its base URL, or its route for chat or completions. */
export function baseUrl(typed: string): string {
  const url = URL.parse(typed.includes("://") ? typed.trim() : `http://${typed.trim()}`);
  if (url === null || !["http:", "https:"].includes(url.protocol)) {
    throw new SetupError(`${JSON.stringify(typed)} is not an HTTP URL. Write it like ${LOCAL_SERVER}.`);
  }
  if (url.username || url.password || url.search) {
    throw new SetupError("The URL may not have a user name or a query. Pass a key with --api-key.");
  }
  return url.origin + (url.pathname.replace(/((\/chat)?\/completions)?\/*$/, "") || "/v1");
}

/** Without `timeout`, Bun gives up after five minutes of silence, and a long prefill can take more. */
const FETCH_OPTIONS = { redirect: "manual", timeout: false } as const;

export const viaFetch: Transport = (url, request) => fetch(url, { ...request, ...FETCH_OPTIONS });

/** Words an error from a transport or from a response's body. */
export function failureOf(error: unknown, signal: AbortSignal | undefined): RequestFailure {
  if (error instanceof RequestFailure) return error;
  if (signal?.aborted) {
    return new RequestFailure(signal.reason?.name === "TimeoutError" ? "the time ran out" : "it was stopped");
  }
  const { message, cause, code } = error as NodeJS.ErrnoException;
  if (code === "ECONNRESET") return new RequestFailure("the server closed the connection");
  return new RequestFailure((cause instanceof Error ? cause.message : message || `${code}`).replace(/\.$/, ""));
}

/** GETs `path`, or POSTs `body` to it. */
export async function open(endpoint: Endpoint, path: string, body?: string): Promise<Response> {
  const { base, key, signal, transport = viaFetch } = endpoint;
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await transport(base + path, { method: body === undefined ? "GET" : "POST", headers, body, signal });
  const location = response.headers.get("location");
  if (location === null || response.status < 300) return response;
  await response.body?.cancel();
  throw new RequestFailure(`it redirects to ${location}`);
}

export async function receive({ status, headers, body }: Response): Promise<Received> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of body ?? []) {
    size += part.length;
    if (size > MOST_BYTES) throw new RequestFailure(`the reply is longer than ${MOST_BYTES / 2 ** 20} MiB`);
    parts.push(part);
  }
  return {
    status,
    contentType: headers.get("content-type") ?? "",
    text: new TextDecoder().decode(Buffer.concat(parts)),
  };
}

/** The whole response, or the reason why none came. */
export function send(endpoint: Endpoint, path: string, body?: string): Promise<Received | string> {
  return open(endpoint, path, body)
    .then(receive)
    .catch((error) => failureOf(error, endpoint.signal).message);
}

export function describeFailure({ status, text }: Received, mostLetters = 200): string {
  const message = textOf(at(parsed(text), "error", "message")) || text;
  return `HTTP ${status}: ${message.trim().slice(0, mostLetters)}`;
}

/** What to do about a status. */
export function advice(status: number | undefined, otherwise: string): string {
  return status === 401 || status === 403 ? "Pass the server's key with --api-key." : otherwise;
}

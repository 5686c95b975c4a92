// Sends HTTP requests to the server under test, within a deadline and a size limit.

import { SetupError } from "../../common/setup-error.ts";

export interface Endpoint {
  /** What an OpenAI client calls the base URL, such as `http://127.0.0.1:8000/v1`. */
  readonly base: string;
  readonly key: string | undefined;
  /** Ends every request when the time is up. */
  readonly deadline: AbortSignal;
}

export interface Received {
  readonly status: number;
  readonly contentType: string;
  readonly text: string;
}

/** Far above any reply to these requests. */
const MOST_BYTES = 16 * 2 ** 20;

/** Takes a server's address, its base URL or its chat route. */
export function baseUrl(typed: string): string {
  const url = URL.parse(typed.includes("://") ? typed.trim() : `http://${typed.trim()}`);
  if (url === null || !["http:", "https:"].includes(url.protocol)) {
    throw new SetupError(`${JSON.stringify(typed)} is not an HTTP URL. Write it like http://127.0.0.1:8000.`);
  }
  if (url.username || url.password || url.search) {
    throw new SetupError("The URL may not have a user name or a query. Pass a key with --api-key.");
  }
  return url.origin + (url.pathname.replace(/(\/chat\/completions)?\/*$/, "") || "/v1");
}

async function readText(response: Response): Promise<string> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of response.body ?? []) {
    size += part.length;
    if (size > MOST_BYTES) throw new Error(`the reply is longer than ${MOST_BYTES / 2 ** 20} MiB`);
    parts.push(part);
  }
  return new TextDecoder().decode(Buffer.concat(parts));
}

/** GETs `path`, or POSTs `body` to it. Gives the reason if no whole response came. */
export async function send({ base, key, deadline }: Endpoint, path: string, body?: string): Promise<Received | string> {
  try {
    const response = await fetch(base + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
      body,
      // Nothing is sent to an address that the user did not give.
      redirect: "manual",
      signal: deadline,
    });
    const location = response.headers.get("location");
    const text = await readText(response);
    if (location !== null && response.status >= 300) return `it redirects to ${location}`;
    return { status: response.status, contentType: response.headers.get("content-type") ?? "", text };
  } catch (error) {
    const { message, cause } = error as Error;
    return deadline.aborted ? "the time ran out" : cause instanceof Error ? cause.message : message;
  }
}

// Sends the page's requests to the server, and reads its streams.

import { byId } from "./dom.js";

/** Every path is relative, so that the page works under a proxy's prefix. */
export const CHAT = "v1/chat/completions";

export const keyField = byId("key", HTMLInputElement);

export class KeyNeeded extends Error {}

export class ServerGone extends Error {
  /** @param {unknown} [cause] */
  constructor(cause) {
    super("The server went away. The page will reconnect when it is back.", { cause });
  }
}

export class Refused extends Error {
  /**
   * @param {string} message
   * @param {number} status
   * @param {string | undefined} field The one that the server blames.
   */
  constructor(message, status, field) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/**
 * @param {unknown} cause
 * @returns {never}
 */
function gone(cause) {
  throw new ServerGone(cause);
}

/**
 * GETs `path`, or POSTs `body` to it. Throws the server's own message if it refuses.
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export async function ask(path, body, signal) {
  const key = keyField.value.trim();
  if (/[^ -\xff]/.test(key)) throw new KeyNeeded("This API key has a character that cannot be sent. Check it.");
  const headers = new Headers({ "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) });
  const init = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(path, init).catch(gone);
  if (response.ok) return response;
  const { status } = response;
  if (status === 401) {
    throw new KeyNeeded(
      key === ""
        ? "This server needs its API key. Enter it in the settings."
        : "The server refused this API key. Check it in the settings.",
    );
  }
  const { message, param } = (await response.json().catch(() => undefined))?.error ?? {};
  // These come from a proxy with nothing behind it.
  if (message === undefined && [502, 503, 504].includes(status)) throw new ServerGone();
  throw new Refused(message ?? `The server answered with HTTP ${status}.`, status, param);
}

/**
 * Each event of a stream as it was sent, such as `data: [DONE]`.
 * @param {Response} response
 * @returns {AsyncGenerator<string>}
 */
export async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  const next = () => reader?.read().catch(gone);
  for (let read = await next(); read && !read.done; read = await next()) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop() ?? "";
    yield* events;
  }
}

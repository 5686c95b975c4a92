// Sends the page's requests to the server, and reads its streams.

import { byId } from "./dom.js";

/** Every path is relative, so that the page works under a proxy's prefix. */
export const CHAT = "v1/chat/completions";

export const keyField = byId("key", HTMLInputElement);

/**
 * GETs `path`, or POSTs `body` to it. Throws the server's own message if it refuses.
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export async function ask(path, body, signal) {
  const key = keyField.value.trim();
  const headers = new Headers({ "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) });
  const init = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers, signal };
  const response = await fetch(path, init).catch((cause) => {
    throw new Error("The server did not answer. Check that it is still running.", { cause });
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("This server needs its API key. Enter it in the settings.");
  const envelope = await response.json().catch(() => undefined);
  throw new Error(envelope?.error?.message ?? `The server answered with HTTP ${response.status}.`);
}

/**
 * Each event of a stream as it was sent, such as `data: [DONE]`.
 * @param {Response} response
 * @returns {AsyncGenerator<string>}
 */
export async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop() ?? "";
    yield* events;
  }
}

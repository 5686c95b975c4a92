// Keeps the list of models current, and knows whether the server can be reached with the key.

import { KeyNeeded, keyField, ServerGone } from "./client.js";
import { messageOf } from "./dom.js";
import { showProblem } from "./problem.js";
import { listModels } from "./settings.js";

const RETRY_MS = 1000;

let retry = 0;
let latest = new AbortController();

/** Lists the models, and tries again for as long as the server is away. */
export async function connect() {
  clearTimeout(retry);
  latest.abort();
  latest = new AbortController();
  const { signal } = latest;
  try {
    await listModels(signal);
    showProblem("server", "");
  } catch (error) {
    if (!signal.aborted) disconnected(error);
  }
}

/** @param {unknown} error */
export const isConnectionError = (error) => error instanceof ServerGone || error instanceof KeyNeeded;

/** @param {unknown} error Why the server cannot be used. */
export function disconnected(error) {
  showProblem("server", messageOf(error));
  clearTimeout(retry);
  if (!(error instanceof KeyNeeded)) retry = setTimeout(connect, RETRY_MS);
}

keyField.addEventListener("change", connect);
keyField.addEventListener("input", () => {
  clearTimeout(retry);
  retry = setTimeout(connect, RETRY_MS);
});

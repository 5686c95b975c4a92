// The panel that shows one request, its rendered prompt and the raw events of its reply.

import { ask, CHAT, keyField } from "./client.js";
import { curlCommand } from "./curl.js";
import { byId } from "./dom.js";
import { explain } from "./other-models.js";

const prompt = byId("prompt", HTMLElement);
const promptSize = byId("prompt-size", HTMLElement);
const curl = byId("curl", HTMLElement);
const which = byId("which", HTMLElement);
const copied = byId("copied", HTMLElement);
const rawEvents = byId("events", HTMLElement);

let latest = new AbortController();
/** In full, as it is copied. */
let command = "";

/** @param {string} text */
const withShortImages = (text) =>
  text.replace(
    /("url":"data:image\/\w+;base64,[^"]{100})([^"]+)/g,
    (_, start, rest) => `${start}…${rest.length} more characters…`,
  );

/**
 * An image is hundreds of one marker, such as `<|image_pad|>` or `[IMG]`.
 * @param {string} text
 */
const withShortRuns = (text) =>
  text.replace(/(<[\w|]{1,40}>|\[\w{1,40}\])\1{7,}/g, (run, marker) => `${marker}×${run.length / marker.length}`);

/** @param {string} [reason] Why there is no request to show. */
export function inspectNothing(reason = "") {
  latest.abort();
  latest = new AbortController();
  for (const part of [curl, which, copied, promptSize, rawEvents]) part.replaceChildren();
  prompt.textContent = reason;
}

/**
 * Shows a request, and the prompt that the server makes of it.
 * @param {Record<string, unknown>} request
 * @param {HTMLElement | undefined} events Those of its reply, if it has been sent.
 * @returns {Promise<void>}
 */
export async function inspect(request, events) {
  inspectNothing();
  const { signal } = latest;
  command = curlCommand(new URL(CHAT, location.href).href, request, keyField.value.trim() !== "");
  curl.textContent = withShortImages(command);
  which.textContent = events ? "as it was sent" : "as it would be sent now";
  if (events) rawEvents.append(events);
  try {
    const { tokens, count, max_model_len } = await (await ask("tokenize", request, signal)).json();
    const rendered = await (await ask("detokenize", { model: request.model, tokens }, signal)).json();
    if (signal.aborted) return;
    prompt.textContent = command.includes('"type":"image_url"') ? withShortRuns(rendered.prompt) : rendered.prompt;
    prompt.scrollTop = prompt.scrollHeight;
    promptSize.textContent = `${count} of ${max_model_len} tokens`;
  } catch (error) {
    const message = await explain(error, request.model);
    if (!signal.aborted) prompt.textContent = message;
  }
}

export async function copyCurl() {
  if (curl.textContent === "") {
    return copied.replaceChildren(prompt.textContent === "" ? "Write a message first." : "Mend the settings first.");
  }
  try {
    await navigator.clipboard.writeText(command);
    copied.textContent = "Copied.";
  } catch {
    // Browsers give the clipboard only to HTTPS and to loopback.
    curl.textContent = command;
    getSelection()?.selectAllChildren(curl);
    copied.textContent = "Selected. Press Ctrl+C.";
  }
}

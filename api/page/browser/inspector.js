// The panel that shows a request, its rendered prompt and the raw events.

import { ask, CHAT, keyField } from "./client.js";
import { curlCommand } from "./curl.js";
import { byId, messageOf } from "./dom.js";
import { requestFor } from "./settings.js";

/** @import { Message } from "./transcript.js" */

const prompt = byId("prompt", HTMLElement);
const promptSize = byId("prompt-size", HTMLElement);
const curl = byId("curl", HTMLElement);
const copied = byId("copied", HTMLElement);
export const rawEvents = byId("events", HTMLElement);

let latest = new AbortController();

/**
 * Shows the request for `messages`, and the prompt that the server makes of it.
 * @param {readonly Message[]} messages
 * @returns {Promise<void>}
 */
export async function inspect(messages) {
  latest.abort();
  latest = new AbortController();
  const { signal } = latest;
  for (const part of [curl, copied, promptSize]) part.replaceChildren();
  if (messages.length === 0) return prompt.replaceChildren();
  try {
    const request = requestFor(messages);
    curl.textContent = curlCommand(new URL(CHAT, location.href).href, request, keyField.value.trim() !== "");
    const { tokens, count, max_model_len } = await (await ask("tokenize", request, signal)).json();
    const rendered = await (await ask("detokenize", { model: request.model, tokens }, signal)).json();
    prompt.textContent = rendered.prompt;
    prompt.scrollTop = prompt.scrollHeight;
    promptSize.textContent = `${count} of ${max_model_len} tokens`;
  } catch (error) {
    if (!signal.aborted) prompt.textContent = messageOf(error);
  }
}

byId("copy", HTMLButtonElement).addEventListener("click", async () => {
  if (curl.textContent === "") return copied.replaceChildren("Write a message first.");
  try {
    await navigator.clipboard.writeText(curl.textContent);
    copied.textContent = "Copied.";
  } catch {
    // Browsers give the clipboard only to HTTPS and to loopback.
    getSelection()?.selectAllChildren(curl);
    copied.textContent = "Selected. Press Ctrl+C.";
  }
});

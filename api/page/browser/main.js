// The page's entry: holds the conversation, and sends each message.

import { ask, CHAT, keyField } from "./client.js";
import { byId, messageOf, submitOnEnter } from "./dom.js";
import { inspect, rawEvents } from "./inspector.js";
import { runPlots } from "./plots.js";
import { readReply } from "./reply.js";
import { listModels, requestFor } from "./settings.js";
import { askForResults, showMessage, showReply, transcript } from "./transcript.js";

/** @import { Message } from "./transcript.js" */

const composer = byId("composer", HTMLFormElement);
const settings = byId("settings", HTMLFormElement);
const draft = byId("message", HTMLTextAreaElement);
const stop = byId("stop", HTMLButtonElement);
const problem = byId("problem", HTMLElement);

/** @type {Message[]} */
let conversation = [];
/** @type {HTMLFormElement | undefined} The form for the results of the last reply's calls. */
let results;
/** @type {AbortController | undefined} */
let running;

/** @param {AbortController | undefined} controller */
function setRunning(controller) {
  running = controller;
  transcript.ariaBusy = String(controller !== undefined);
  // A control that is about to be hidden or disabled would drop the focus.
  if (document.activeElement?.closest("#chat")) draft.focus();
  for (const button of composer.querySelectorAll("button"))
    button.disabled = button !== stop && controller !== undefined;
  stop.hidden = controller === undefined;
}

/**
 * Adds messages and the model's reply. If the server refuses them, nothing is added, and what was typed stays.
 * @param {Message[]} added
 * @returns {Promise<void>}
 */
async function send(added) {
  if (running) return;
  const controller = new AbortController();
  const sent = [...conversation, ...added];
  const shown = added.map(showMessage);
  const reply = showReply();
  const sentAt = performance.now();
  problem.replaceChildren();
  setRunning(controller);
  inspect(sent);
  try {
    const response = await ask(CHAT, requestFor(sent), controller.signal);
    conversation = [...sent, reply.message];
    results?.remove();
    if (added[0]?.content === draft.value) draft.value = "";
    const finish = await readReply(response, reply, sentAt);
    if (finish === "tool_calls") results = askForResults(reply.message.tool_calls ?? [], send);
  } catch (error) {
    if (!controller.signal.aborted) problem.textContent = messageOf(error);
    if (conversation.at(-1) === reply.message) reply.end(controller.signal.aborted ? "stopped" : "failed");
    else for (const element of [...shown, reply.element]) element.remove();
  }
  setRunning(undefined);
  if (document.activeElement === draft && draft.value === "") results?.querySelector("textarea")?.focus();
}

/** The inspector follows the message being written, or else the last request. */
function preview() {
  inspect(draft.value === "" ? conversation.slice(0, -1) : [...conversation, { role: "user", content: draft.value }]);
}

function connect() {
  problem.replaceChildren();
  listModels().catch((error) => problem.replaceChildren(messageOf(error)));
}

let typing = 0;
for (const source of [draft, settings]) {
  source.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(preview, 300);
  });
}
composer.addEventListener("submit", (event) => {
  event.preventDefault();
  clearTimeout(typing);
  send([{ role: "user", content: draft.value }]);
});
byId("clear", HTMLButtonElement).addEventListener("click", () => {
  conversation = [];
  for (const part of [transcript, rawEvents, problem]) part.replaceChildren();
  preview();
  draft.focus();
});
stop.addEventListener("click", () => running?.abort());
document.addEventListener("keydown", (event) => event.key === "Escape" && running?.abort());
keyField.addEventListener("change", connect);
submitOnEnter(draft);
draft.focus();
connect();
runPlots();

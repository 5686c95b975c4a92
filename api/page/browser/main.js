// The page's entry: holds the conversation, and sends each message.

import { allRead, attached, detach } from "./attachments.js";
import { ask, CHAT, Refused } from "./client.js";
import { connect, disconnected, isConnectionError } from "./connection.js";
import { byId, make, messageOf, submitOnEnter } from "./dom.js";
import { copyCurl, inspect, inspectNothing } from "./inspector.js";
import { explain } from "./other-models.js";
import { runPlots } from "./plots.js";
import { showProblem } from "./problem.js";
import { readReply } from "./reply.js";
import { requestFor } from "./settings.js";
import { askForResults, showEnd, showMessage, showReply, textOf, transcript } from "./transcript.js";

/** @import { Message } from "./transcript.js" */

const composer = byId("composer", HTMLFormElement);
const settings = byId("settings", HTMLFormElement);
const draft = byId("message", HTMLTextAreaElement);
const clear = byId("clear", HTMLButtonElement);
const submit = byId("send", HTMLButtonElement);
const stop = byId("stop", HTMLButtonElement);

/** @type {Message[]} */
let conversation = [];
/** @type {HTMLFormElement | undefined} The form for the results of the last reply's calls. */
let results;
/** @type {AbortController | undefined} */
let running;
/** @type {{ messages: Message[], json: string, events: HTMLElement } | undefined} */
let lastSent;
/** Whether sending failed on a setting that has not been mended yet. */
let unreadable = false;
let typing = 0;

/** @returns {Message | undefined} The message being written. Its images come first, where models expect them. */
function drafted() {
  const [images, text] = [attached(), draft.value];
  if (images.length === 0) return text === "" ? undefined : { role: "user", content: text };
  return { role: "user", content: text === "" ? images : [...images, { type: "text", text }] };
}

/** @param {AbortController | undefined} controller */
function setRunning(controller) {
  running = controller;
  transcript.ariaBusy = String(controller !== undefined);
  // A control that is about to be hidden or disabled would drop the focus.
  if (document.activeElement?.closest("#chat")) draft.focus();
  for (const button of [clear, submit]) button.disabled = controller !== undefined;
  stop.hidden = controller === undefined;
}

/**
 * Adds messages and the model's reply. If the server refuses them, nothing is added, and what was typed stays.
 * @param {Message[]} added
 * @returns {Promise<void>}
 */
async function send(added) {
  if (running) return;
  const messages = [...conversation, ...added];
  const request = requestOrError(messages);
  lastSent = { messages, json: JSON.stringify(request), events: make("div", {}) };
  unreadable = request instanceof Error;
  showProblem("attachment", "");
  showProblem("request", request instanceof Error ? request.message : "");
  if (request instanceof Error) return preview();
  const { events } = lastSent;
  const controller = new AbortController();
  const shown = added.map(showMessage);
  const reply = showReply();
  const sentAt = performance.now();
  showEnd();
  setRunning(controller);
  inspect(request, events);
  try {
    const response = await ask(CHAT, request, controller.signal);
    showProblem("server", "");
    conversation = [...messages, reply.message];
    results?.remove();
    if (added[0] && textOf(added[0].content) === draft.value) draft.value = "";
    detach(added.flatMap(({ content }) => (typeof content === "string" ? [] : content)));
    const finish = await readReply(response, reply, events, sentAt);
    if (finish === "tool_calls") results = askForResults(reply.message.tool_calls ?? [], send);
  } catch (error) {
    if (conversation.at(-1) === reply.message) reply.end(controller.signal.aborted ? "stopped" : "failed");
    else for (const element of [...shown, reply.element]) element.remove();
    if (!controller.signal.aborted) await report(error, request.model);
  }
  setRunning(undefined);
  // A message that was written meanwhile now follows the whole reply.
  if (drafted() && conversation.at(-1) === reply.message) preview();
  if (document.activeElement === draft && draft.value === "") results?.querySelector("textarea")?.focus();
}

/**
 * @param {unknown} error
 * @param {unknown} model
 */
async function report(error, model) {
  if (isConnectionError(error)) return disconnected(error);
  showProblem("request", await explain(error, model));
  if (error instanceof Refused && error.status === 404) connect();
}

/**
 * @param {readonly Message[]} messages
 * @returns {Record<string, unknown> | Error}
 */
function requestOrError(messages) {
  try {
    return requestFor(messages);
  } catch (error) {
    return new Error(messageOf(error));
  }
}

/**
 * The inspector follows the message being written, or else the last messages sent, under the settings as they are.
 * A problem with a request stays for as long as the request is the same, or still cannot be made.
 */
function preview() {
  clearTimeout(typing);
  const next = drafted();
  const messages = next ? [...conversation, next] : lastSent?.messages;
  const request = requestOrError(messages ?? []);
  if (request instanceof Error) {
    if (unreadable) showProblem("request", request.message);
    return inspectNothing(request.message);
  }
  const wasSent = JSON.stringify(request) === lastSent?.json;
  unreadable = false;
  if (!wasSent) showProblem("request", "");
  if (messages === undefined) inspectNothing();
  else inspect(request, wasSent ? lastSent?.events : undefined);
}

for (const source of [draft, settings]) {
  source.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(preview, 300);
  });
}
composer.addEventListener("submit", async (event) => {
  event.preventDefault();
  await allRead();
  if (!running) clearTimeout(typing);
  const message = drafted();
  if (message) send([message]);
});
clear.addEventListener("click", () => {
  [conversation, lastSent, unreadable] = [[], undefined, false];
  transcript.replaceChildren();
  showProblem("request", "");
  preview();
  draft.focus();
});
byId("copy", HTMLButtonElement).addEventListener("click", () => {
  preview();
  copyCurl();
});
stop.addEventListener("click", () => running?.abort());
document.addEventListener("keydown", (event) => event.key === "Escape" && running?.abort());
submitOnEnter(draft);
draft.focus();
connect();
runPlots(connect);

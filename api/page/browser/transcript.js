// Shows the conversation: messages, reasoning and tool calls.

import { byId, make, submitOnEnter } from "./dom.js";
import { thumbnail } from "./pictures.js";

/**
 * @typedef {{ id: string, type: "function", function: { name: string, arguments: string } }} Call
 * @typedef {import("./pictures.js").ImagePart | { type: "text", text: string }} Part
 * @typedef {{ role: string, content: string | Part[], reasoning?: string, tool_calls?: Call[], tool_call_id?: string }} Message
 * @typedef {{ index: number, id?: string, function?: { name?: string, arguments?: string } }} CallDelta
 * @typedef {{ content?: string, reasoning?: string, reasoning_content?: string, tool_calls?: CallDelta[] }} Delta
 * @typedef {{ element: HTMLElement, message: Message, add(delta: Delta): void, end(outcome: string): void }} Reply
 */

export const transcript = byId("transcript", HTMLElement);

/** Brings the end of the conversation into view. The scroller is reversed, so its end is at 0. */
export function showEnd() {
  transcript.parentElement?.scrollTo(0, 0);
  byId("chat", HTMLElement).scrollIntoView({ block: "nearest" });
}

/** @param {Message["content"]} content */
export const textOf = (content) =>
  typeof content === "string" ? content : content.map((part) => (part.type === "text" ? part.text : "")).join("");

/**
 * Shows a user's message or a tool's result.
 * @param {Message} message
 * @returns {HTMLElement}
 */
export function showMessage({ role, content }) {
  const caption = role === "tool" ? [make("div", { className: "caption" }, "Tool result")] : [];
  const parts = typeof content === "string" ? [] : content;
  const images = parts.filter((part) => part.type === "image_url").map(thumbnail);
  const gallery = images.length > 0 ? [make("div", { className: "images" }, ...images)] : [];
  const text = make("div", { className: "text", dir: "auto" }, textOf(content));
  return transcript.appendChild(make("article", { className: role }, ...caption, ...gallery, text));
}

/**
 * Shows a reply as it grows, and folds it into the message that the next request sends back.
 * @returns {Reply}
 */
export function showReply() {
  const [thought, answer] = [new Text(), new Text()];
  const reasoning = make(
    "details",
    { className: "reasoning", open: true, hidden: true },
    make("summary", {}, "Reasoning"),
    make("div", { className: "text", dir: "auto" }, thought),
  );
  const outcome = make("div", { className: "outcome" }, "…");
  const content = make("div", { className: "text content", dir: "auto" }, answer);
  const element = transcript.appendChild(make("article", { className: "assistant" }, reasoning, content, outcome));
  /** @type {Message} */
  const message = { role: "assistant", content: "" };
  /** @type {{ call: Call, shown: Text }[]} */
  const calls = [];

  /** @param {CallDelta} delta */
  function openCall({ id = "", function: { name = "" } = {} }) {
    /** @type {Call} */
    const call = { id, type: "function", function: { name, arguments: "" } };
    const shown = new Text();
    outcome.before(make("div", { className: "call" }, make("b", {}, name), make("pre", {}, shown)));
    message.tool_calls = [...(message.tool_calls ?? []), call];
    return { call, shown };
  }

  return {
    element,
    message,
    add(delta) {
      thought.appendData(delta.reasoning ?? delta.reasoning_content ?? "");
      answer.appendData(delta.content ?? "");
      reasoning.hidden = thought.length === 0;
      message.reasoning = thought.data || undefined;
      message.content = answer.data;
      for (const piece of delta.tool_calls ?? []) {
        const entry = calls[piece.index] ?? openCall(piece);
        calls[piece.index] = entry;
        entry.shown.appendData(piece.function?.arguments ?? "");
        entry.call.function.arguments = entry.shown.data;
      }
    },
    end(text) {
      outcome.textContent = text;
    },
  };
}

/**
 * Shows a form with a box for each call's result.
 * @param {readonly Call[]} calls
 * @param {(results: Message[]) => void} send
 * @returns {HTMLFormElement}
 */
export function askForResults(calls, send) {
  const fields = calls.map((call) => ({ call, box: make("textarea", { rows: 1, required: true }) }));
  const form = make(
    "form",
    { className: "results" },
    ...fields.map(({ call, box }) => make("label", {}, `Result of ${call.function.name}`, box)),
    make("div", { className: "row" }, make("button", {}, calls.length > 1 ? "Send results" : "Send result")),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(fields.map(({ call, box }) => ({ role: "tool", tool_call_id: call.id, content: box.value })));
  });
  for (const { box } of fields) submitOnEnter(box);
  return transcript.appendChild(form);
}

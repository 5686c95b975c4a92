// Sends requests, and folds and compares streams.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

export const CHAT = "/v1/chat/completions";
export const COMPLETIONS = "/v1/completions";

export const user = (content) => ({ role: "user", content });
export const tool = (name, properties = {}, more = {}) => ({
  type: "function",
  function: { name, parameters: { type: "object", properties, required: Object.keys(properties) }, ...more },
});

/** `server` is anything with `fetch(path, init)`: see server.ts and fake-server.ts. */
export function post(server, path, body, init = {}) {
  const text = typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body);
  return server.fetch(path, { method: "POST", headers: { "content-type": "application/json" }, body: text, ...init });
}

export async function postJson(server, path, body, status = 200) {
  const response = await post(server, path, body);
  const text = await response.text();
  assert.equal(response.status, status, text);
  assert.match(response.headers.get("content-type"), /^application\/json/);
  return JSON.parse(text);
}

/** A stream's events, parsed, with `[DONE]` as a string. Checks the framing. */
export function parseEvents(text) {
  assert.ok(text.endsWith("\n\n"), text);
  return text
    .slice(0, -2)
    .split("\n\n")
    .map((frame) => {
      const [, name, data] = frame.match(/^(?:event: ([^\n]+)\n)?data: ([^\n\r]+)$/) ?? assert.fail(frame);
      const event = data === "[DONE]" ? data : JSON.parse(data);
      assert.equal(name, event.type);
      return event;
    });
}

export async function postStream(server, path, body) {
  const response = await post(server, path, { ...body, stream: true });
  const text = await response.text();
  assert.equal(response.status, 200, text);
  assert.match(response.headers.get("content-type"), /^text\/event-stream/);
  return parseEvents(text);
}

function addCall(message, { index, ...delta }) {
  message.tool_calls ??= [];
  if (index === message.tool_calls.length) {
    assert.ok(delta.id && delta.type === "function" && delta.function.name, "a call opens with its id, type and name");
    message.tool_calls.push(structuredClone(delta));
    return;
  }
  assert.deepEqual(delta, { function: { arguments: delta.function.arguments } }, "a call's head comes once");
  message.tool_calls[index].function.arguments += delta.function.arguments;
}

/** Folds a chat stream into the choices of a body, asserting the order of its chunks on the way. */
export function foldChat(events) {
  assert.equal(events.at(-1), "[DONE]");
  const chunks = events.slice(0, -1);
  assert.equal(new Set(chunks.map((chunk) => chunk.id)).size, 1);
  const choices = [];
  for (const { index, delta, logprobs, ...ending } of chunks.flatMap((chunk) => chunk.choices)) {
    const { role, tool_calls: calls, ...texts } = delta;
    assert.equal(role, choices[index] ? undefined : "assistant", "the role comes once, first");
    choices[index] ??= { index, message: { role, content: null, refusal: null }, logprobs: null };
    const choice = choices[index];
    assert.ok(!choice.finish_reason, "nothing follows the finish");
    if (ending.finish_reason) assert.deepEqual(delta, {});
    Object.assign(choice, ending);
    for (const [key, text] of Object.entries(texts)) choice.message[key] = (choice.message[key] ?? "") + text;
    assert.notDeepEqual(calls, []);
    for (const call of calls ?? []) addCall(choice.message, call);
    if (logprobs)
      choice.logprobs = { ...logprobs, content: [...(choice.logprobs?.content ?? []), ...logprobs.content] };
  }
  return { choices, usage: chunks.at(-1).usage };
}

/** Takes out what is random, and what a stream has no way to say: that a text or a list is empty. */
export function comparable({ choices, usage }) {
  const plain = structuredClone(choices);
  for (const choice of plain) {
    for (const call of choice.message.tool_calls ?? []) call.id = "";
    choice.message.content ||= null;
    if (choice.logprobs?.content.length === 0) choice.logprobs = null;
  }
  return { choices: plain, usage };
}

/** Sends a chat request both ways, asserts that they agree, and returns the body with the stream's chunks. */
export async function chatBothWays(server, fields = {}) {
  const request = { model: "test", messages: [user("Hi")], ...fields };
  const body = await postJson(server, CHAT, request);
  const events = await postStream(server, CHAT, { ...request, stream_options: { include_usage: true } });
  // The second request may find the first one's prompt in the cache.
  const folded = foldChat(events);
  if (folded.usage.prompt_tokens_details) folded.usage.prompt_tokens_details = body.usage.prompt_tokens_details;
  assert.deepEqual(comparable(folded), comparable(body));
  return { ...body, ...body.choices[0], body, chunks: events.slice(0, -1) };
}

export async function until(condition) {
  while (!(await condition())) await sleep(5);
}

/** Without undefined keys. */
export const plainData = (value) => JSON.parse(JSON.stringify(value));

const RANDOM_KEYS = ["id", "call_id", "created_at", "completed_at"];
export const withoutIds = (value) =>
  JSON.parse(JSON.stringify(value, (key, item) => (RANDOM_KEYS.includes(key) ? undefined : item)));

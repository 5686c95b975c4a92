// The soak's kinds of request, each with a check of its answer.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const GREETING = "Hi there, é 日本 🙂";
const THOUGHT = "Two and two make four.";
const ANSWER = '{"p": 4}';
const ARGUMENTS = '{"path":"a.txt"}';

/** What the scripted model says. It writes "~" for ever after an empty script. */
export const scripts = {
  greet: GREETING,
  sum: `<think>\n${THOUGHT}\n</think>\n\n4`,
  look: `<tool_call>\n{"name": "look", "arguments": ${ARGUMENTS}}\n</tool_call>`,
  json: ANSWER,
  endless: [],
};

export interface Client {
  readonly url: string;
  /** A prompt of some length that calls up a script. */
  prompt(script: keyof typeof scripts): string;
  integer(least: number, most: number): number;
}

const CHAT = "/v1/chat/completions";

function post({ url }: Client, path: string, body: object | string, signal?: AbortSignal): Promise<Response> {
  return fetch(url + path, { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body), signal });
}

/** The JSON of an answer: its body, or each event of its stream. */
async function documents(response: Response, pauseMs = 0): Promise<unknown[]> {
  let text = "";
  for await (const piece of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += piece;
    if (pauseMs > 0) await sleep(pauseMs);
  }
  assert.equal(response.status, 200, text);
  if (text.startsWith("{")) return [JSON.parse(text)];
  assert.match(text, /(\[DONE\]|"message_stop"\}|"response\.completed".*|"message-end".*)\n\n$/);
  return Array.from(text.matchAll(/^data: (\{.*)$/gm), ([, data = ""]) => JSON.parse(data));
}

/** Joins the strings at any of some paths, such as `choices.0.text`. */
function gather(parts: readonly unknown[], ...paths: string[]): string {
  const step = (node: unknown, key: string): unknown => (node as Record<string, unknown> | undefined)?.[key];
  const found = parts.flatMap((part) => paths.map((path) => path.split(".").reduce(step, part)));
  return found.filter((value) => typeof value === "string").join("");
}

const said = (parts: readonly unknown[], field: string): string =>
  gather(parts, `choices.0.delta.${field}`, `choices.0.message.${field}`);

function asking(client: Client, script: keyof typeof scripts, fields: object = {}): object {
  return {
    messages: [{ role: "user", content: client.prompt(script) }],
    stream: client.integer(0, 1) === 1,
    ...fields,
  };
}

async function ask(client: Client, path: string, script: keyof typeof scripts, fields?: object): Promise<unknown[]> {
  return documents(await post(client, path, asking(client, script, fields)));
}

const parameters = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
const schema = { type: "object", properties: { p: { type: "integer" } }, required: ["p"] };
const BAD_BODIES = ["{", "[]", "[".repeat(500), '{"messages": 1}', '{"messages": [{"role": "user"}], "n": 999}'];

/** Each makes one request, and throws if the answer is not exactly right. */
export const kinds: Readonly<Record<string, (client: Client) => Promise<void>>> = {
  async chat(client) {
    const salt = { cache_salt: `tenant ${client.integer(1, 3)}` };
    assert.equal(said(await ask(client, CHAT, "greet", salt), "content"), GREETING);
  },
  async reasoning(client) {
    const parts = await ask(client, CHAT, "sum");
    assert.deepEqual([said(parts, "reasoning"), said(parts, "content")], [THOUGHT, "4"]);
  },
  async "tool call"(client) {
    const tools = [{ type: "function", function: { name: "look", parameters } }];
    const parts = await ask(client, CHAT, "look", { tools, tool_choice: client.integer(0, 1) ? "auto" : "required" });
    assert.deepEqual(JSON.parse(said(parts, "tool_calls.0.function.arguments")), JSON.parse(ARGUMENTS));
  },
  async schema(client) {
    const response_format = { type: "json_schema", json_schema: { name: "r", schema } };
    assert.equal(said(await ask(client, CHAT, "json", { response_format }), "content"), ANSWER);
  },
  async messages(client) {
    const parts = await ask(client, "/v1/messages", "greet", { max_tokens: 99 });
    assert.equal(gather(parts, "delta.text", "content.0.text"), GREETING);
  },
  async responses(client) {
    const parts = await ask(client, "/v1/responses", "greet", { input: client.prompt("greet"), store: false });
    assert.equal(gather(parts, "delta", "output.0.content.0.text"), GREETING);
  },
  async cohere(client) {
    const parts = await ask(client, "/v2/chat", "greet");
    assert.equal(gather(parts, "delta.message.content.text", "message.content.0.text"), GREETING);
  },
  async "slow reader"(client) {
    const length = client.integer(20, 200);
    const response = await post(client, CHAT, asking(client, "endless", { stream: true, max_tokens: length }));
    assert.equal(said(await documents(response, 50), "content"), "~".repeat(length));
  },
  async disconnect(client) {
    const leaving = AbortSignal.timeout(client.integer(0, 150));
    const request = asking(client, "endless", { n: client.integer(1, 3), max_tokens: 4000 });
    await assert.rejects(post(client, CHAT, request, leaving).then(documents), { name: "TimeoutError" });
  },
  async "bad input"(client) {
    const response = await post(client, CHAT, BAD_BODIES[client.integer(0, BAD_BODIES.length - 1)] ?? "");
    assert.deepEqual([response.status, gather([await response.json()], "error.type")], [400, "invalid_request_error"]);
  },
};

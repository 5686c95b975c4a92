// Replies against /openapi.json, and against OpenAI's own specification.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import Ajv from "ajv/dist/2020.js";
import { END, tokensOf } from "../support/byte-vocabulary.ts";
import { fakeServer } from "../support/fake-server.ts";
import { needsShared, shared } from "../support/needs.ts";
import { call, thought } from "../support/template.ts";
import { CHAT, COMPLETIONS, parseEvents, post, postJson, tool, user } from "../support/wire.ts";
import { EVERY_ITEM } from "./responses/every-item.ts";

const messages = [user("Hi")];
const turn = tokensOf(
  `${thought("Hm.")}Wait.\n${call("look", {})}\n${call("patch", { input: "a" })}\n${call("tool_search", {})}`,
);
const tools = [tool("look"), tool("patch"), tool("tool_search")];
const responsesTools = [
  { type: "namespace", name: "files", tools: [{ type: "function", name: "look" }] },
  { type: "custom", name: "patch" },
  { type: "function", name: "bare", defer_loading: true },
  { type: "tool_search", execution: "client" },
  { type: "web_search" },
];
const include = ["reasoning.encrypted_content", "message.output_text.logprobs"];
const REQUESTS = [
  [CHAT, { messages, tools, logprobs: true, top_logprobs: 2, stream_options: { include_usage: true } }],
  [CHAT, { messages, stop: "a", seed: null, tools: null }],
  [CHAT, { messages, tools, logprobs: true, return_token_ids: true, prompt_logprobs: 1, return_prompt_text: true }],
  [CHAT, { messages, model: "absent" }],
  [COMPLETIONS, { prompt: "ab", n: 2, return_token_ids: true, prompt_logprobs: 1, request_id: "a" }],
  [COMPLETIONS, { prompt: ["a", "b"], echo: true, logprobs: 1 }],
  [
    "/v1/responses",
    { input: "Hi", tools: responsesTools, include, reasoning: { effort: "low" }, metadata: { a: "b" } },
  ],
  [
    "/v1/responses",
    { input: messages, max_output_tokens: 3, text: { format: { type: "json_schema", name: "r", schema: {} } } },
  ],
  ["/v1/responses/input_tokens", { input: EVERY_ITEM }],
  [
    "/v1/messages",
    { messages, max_tokens: 400, tools: [{ name: "look" }, { name: "patch" }, { name: "tool_search" }] },
  ],
  ["/v1/messages", { messages, max_tokens: 400, model: "absent" }],
  ["/v1/messages/count_tokens", { messages }],
  ["/v2/chat", { messages, tools }],
  ["/tokenize", { prompt: "a", return_token_strs: true }],
  ["/detokenize", { tokens: [97] }],
];

/** Every body and event that the requests get, from an engine that works and from one that fails. */
const samples = [];
for (const [last, stream] of [
  [END, false],
  [END, true],
  [new Error("The engine crashed."), true],
]) {
  const server = fakeServer([...turn, last], {
    groups: [9],
    app: { promptTokensDetails: true, reasoningField: "both" },
  });
  for (const [path, request] of REQUESTS) {
    const response = await post(server, path, { ...request, stream });
    const [type] = response.headers.get("content-type").split(";");
    const values = type === "application/json" ? [await response.json()] : parseEvents(await response.text());
    for (const value of values) if (value !== "[DONE]") samples.push({ path, ok: response.ok, type, value });
  }
}

async function listedItems(server) {
  const { id } = await postJson(server, "/v1/responses", { input: EVERY_ITEM });
  return (await server.fetch(`/v1/responses/${id}/input_items`)).json();
}

function checker(components) {
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ components }, "document");
  const compiled = new Map();
  return (schema, value) => {
    const text = JSON.stringify(schema).replaceAll('"#/', '"document#/');
    if (!compiled.has(text)) compiled.set(text, ajv.compile(JSON.parse(text)));
    const validate = compiled.get(text);
    assert.ok(validate(value), `${JSON.stringify(value)}\n${ajv.errorsText(validate.errors)}`);
  };
}

test("requests, bodies, events and errors all match /openapi.json", { timeout: 60_000 }, async () => {
  const server = fakeServer();
  const { paths, components } = await (await server.fetch("/openapi.json")).json();
  const check = checker(components);
  for (const [path, request] of REQUESTS)
    check(paths[path].post.requestBody.content["application/json"].schema, request);
  for (const { path, ok, type, value } of samples) {
    const content = paths[path].post.responses[ok ? 200 : "4XX"].content[type];
    check(content["x-event-data"] ?? content.schema, value);
  }
  for (const path of ["/v1/models", "/health", "/version", "/tokenizer_info"]) {
    check(paths[path].get.responses[200].content["application/json"].schema, await (await server.fetch(path)).json());
  }
  const { parameters, responses } = paths["/v1/responses/{id}/input_items"].get;
  check(responses[200].content["application/json"].schema, await listedItems(server));
  assert.deepEqual(
    parameters.map(({ name }) => name),
    ["id", "limit", "order", "after"],
  );
});

test("/openapi.json tells optional from nullable", async () => {
  const { schemas } = (await (await fakeServer().fetch("/openapi.json")).json()).components;
  const { required, properties } = schemas.ChatCompletion.properties.choices.items.properties.message;
  assert.deepEqual(required, ["role", "content", "refusal"]);
  assert.match(JSON.stringify(properties.content), /"null"/);
  assert.doesNotMatch(JSON.stringify(properties.tool_calls), /"null"/);
  assert.equal(properties.tool_calls.minItems, 1);
  assert.deepEqual(
    [schemas.ChatCompletionRequest, schemas.ChatMessage.anyOf[0].oneOf[0], schemas.CompletionRequest].map(
      (schema) => schema.required,
    ),
    [["messages"], ["role"], ["prompt"]],
  );
});

test("chat and Responses match OpenAI's own specification", { skip: needsShared(), timeout: 60_000 }, async () => {
  // The specification mixes in OpenAPI 3.0's `nullable`, and a recursion keyword that its draft has dropped.
  const modernise = (key, node) => {
    if (key.startsWith("$recursive")) return undefined;
    if (typeof node?.nullable !== "boolean") return node;
    const { nullable, ...rest } = node;
    return nullable ? { anyOf: [rest, { type: "null" }] } : rest;
  };
  const check = checker(JSON.parse(readFileSync(`${shared}wire/openai-openapi.json`, "utf8"), modernise).components);
  const names = {
    [CHAT]: {
      "application/json": "CreateChatCompletionResponse",
      "text/event-stream": "CreateChatCompletionStreamResponse",
    },
    "/v1/responses": { "application/json": "Response", "text/event-stream": "ResponseStreamEvent" },
    "/v1/responses/input_tokens": { "application/json": "TokenCountsResource" },
  };
  for (const { path, type, value } of samples.filter((sample) => sample.path in names)) {
    check({ $ref: `#/components/schemas/${value.error ? "ErrorResponse" : names[path][type]}` }, value);
  }
  // Only the beta's list has agent messages.
  const page = await listedItems(fakeServer());
  check({ $ref: "#/components/schemas/BetaResponseItemList" }, page);
  const data = page.data.filter(({ type }) => type !== "agent_message");
  check({ $ref: "#/components/schemas/ResponseItemList" }, { ...page, data });
});

test("docs/api.md lists every refused field", async () => {
  const page = readFileSync(new URL("../../docs/api.md", import.meta.url), "utf8");
  const [, section] = page.match(/## Refused fields(.*?)\n## /s);
  const refused = new Set();
  JSON.parse(await (await fakeServer().fetch("/openapi.json")).text(), (key, node) => {
    const fields = key === "properties" ? Object.entries(node) : [];
    for (const [name, field] of fields) if (/^Refused/.test((field.anyOf?.[0] ?? field).description)) refused.add(name);
    return node;
  });
  assert.ok(refused.has("use_beam_search"));
  assert.deepEqual(
    [...refused].filter((name) => !section.includes(`\`${name}\``)),
    [],
  );
});

// OpenAI's Responses API and its store, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { CustomInput } from "../../../api/responses/custom-input.ts";
import { ResponseStore } from "../../../api/responses/store.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { call, thought } from "../../support/template.ts";
import { plainData, postJson, postStream, withoutIds } from "../../support/wire.ts";
import { PATH, respond } from "./respond.ts";

const look = {
  type: "function",
  name: "look",
  parameters: { type: "object", properties: { path: { type: "string" } } },
};
const patch = { type: "custom", name: "patch", format: { type: "grammar", syntax: "lark", definition: "start: /.+/" } };

test("a thought, a text and a call are three items, with the full sequence of events", async () => {
  const server = fakeServer(`${thought("Hm.")}Wait.\n${call("look", { path: "a" })}`, {
    groups: [500],
    cachedTokens: 5,
  });
  const { output, events, usage } = await respond(server, { input: "Hi", tools: [look] });
  assert.deepEqual(withoutIds(output), [
    { type: "reasoning", status: "completed", summary: [], content: [{ type: "reasoning_text", text: "Hm." }] },
    {
      type: "message",
      status: "completed",
      role: "assistant",
      content: [{ type: "output_text", text: "Wait.", annotations: [], logprobs: [] }],
    },
    { type: "function_call", status: "completed", name: "look", arguments: '{"path":"a"}' },
  ]);
  const item = (...inner) => ["output_item.added", ...inner, "output_item.done"];
  const part = (kind) => item("content_part.added", `${kind}.delta`, `${kind}.done`, "content_part.done");
  assert.deepEqual(
    events.map(({ type }) => type.replace("response.", "")),
    [
      "created",
      "in_progress",
      ...part("reasoning_text"),
      ...part("output_text"),
      ...item("function_call_arguments.delta", "function_call_arguments.done"),
      "completed",
    ],
  );
  assert.deepEqual(events[0].response.output, []);
  assert.deepEqual([usage.input_tokens_details.cached_tokens, usage.output_tokens_details.reasoning_tokens], [5, 7]);
});

test("a limit makes the response and its last item incomplete", async () => {
  const reply = await respond(fakeServer("Hello"), {
    input: "Hi",
    max_output_tokens: 2,
    include: ["message.output_text.logprobs"],
  });
  assert.deepEqual(
    [reply.status, reply.incomplete_details, reply.output[0].status],
    ["incomplete", { reason: "max_output_tokens" }, "incomplete"],
  );
  assert.deepEqual(
    reply.output[0].content[0].logprobs.map(({ token }) => token),
    ["H", "e"],
  );
});

test("a failure ends the stream with an error and response.failed, and stores nothing", async () => {
  const server = fakeServer([97, new Error("The engine crashed.")]);
  const [error, failed] = (await postStream(server, PATH, { input: "Hi" })).slice(-2);
  assert.deepEqual(
    [error.type, failed.type, failed.response.error.message],
    ["error", "response.failed", "The engine crashed."],
  );
  assert.equal((await server.fetch(`${PATH}/${failed.response.id}`)).status, 404);
});

test("a custom tool's call has its text as input, and replays as it was made", async () => {
  const input = '*** Begin\n"é"\\\n';
  const server = fakeServer(call("patch", { input }));
  const { output } = await respond(server, { input: "Hi", tools: [patch] });
  assert.deepEqual(withoutIds(output), [{ type: "custom_tool_call", status: "completed", name: "patch", input }]);
  assert.match(server.lastPrompt(), /start: \/\.\+\//);
  const result = { type: "custom_tool_call_output", call_id: output[0].call_id, output: "ok" };
  await postJson(server, PATH, { input: [{ role: "user", content: "Hi" }, ...output, result], tools: [patch] });
  assert.deepEqual(JSON.parse(server.requests.at(-1).messages[1].calls[0].arguments), { input });
});

test("however its JSON is escaped and cut, a custom tool's input comes out whole", () => {
  const text = fc.string({ unit: fc.constantFrom("a", '"', "\\", "\n", "é", "🙂", "u", ":", "\u0001") });
  const property = fc.property(text, fc.boolean(), fc.integer({ min: 1, max: 7 }), (input, ascii, size) => {
    const plain = JSON.stringify({ input }, null, 1);
    const json = ascii
      ? plain.replace(/[^\n -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      : plain;
    const reader = new CustomInput();
    const deltas = json.match(new RegExp(`.{1,${size}}`, "gsu")).map((piece) => reader.push(piece));
    assert.ok(deltas.every((delta) => delta.isWellFormed()));
    assert.equal(deltas.join(""), input);
  });
  fc.assert(property, { seed: 3, numRuns: 1000 });
});

test("namespaces are flattened, and a call comes back with its namespace and bare name", async () => {
  const tools = [
    { type: "web_search" },
    look,
    { type: "namespace", name: "mcp", description: "Files.", tools: [look, { ...look, name: "list" }] },
  ];
  const server = fakeServer(["mcp__look", "list", "look"].map((name) => call(name, {})).join("\n"));
  const reply = await respond(server, { input: "Hi", tools });
  assert.deepEqual(
    server.requests.at(-1).tools.map(({ name }) => name),
    ["look", "mcp__look", "list"],
  );
  assert.deepEqual(
    reply.output.map(({ namespace, name }) => [namespace, name]),
    [
      ["mcp", "look"],
      ["mcp", "list"],
      [undefined, "look"],
    ],
  );
  assert.deepEqual(
    reply.tools.map(({ type }) => type),
    ["function", "namespace"],
  );

  const results = reply.output.map(({ call_id }) => ({ type: "function_call_output", call_id, output: "" }));
  await postJson(server, PATH, { previous_response_id: reply.id, input: results, tools });
  assert.deepEqual(
    server.requests.at(-1).messages[1].calls.map(({ name }) => name),
    ["mcp__look", "list", "look"],
  );
});

test("replayed items, references, a sealed thought and previous_response_id all give the same prompt", async () => {
  const server = fakeServer(`${thought("Hm.")}Wait.\n${call("look", {})}`);
  const shared = { instructions: "Be brief.", tools: [look], include: ["reasoning.encrypted_content"] };
  const { id, output } = await postJson(server, PATH, { ...shared, input: "Hi" });
  const result = {
    type: "function_call_output",
    call_id: output[2].call_id,
    output: [{ type: "input_text", text: "ok" }],
  };
  const asked = { role: "user", content: [{ type: "input_text", text: "Hi" }] };
  for (const fields of [
    { input: [asked, ...output, result] },
    { input: [asked, ...output.map((item) => ({ id: item.id })), result] },
    { input: [asked, { ...output[0], content: null }, ...output.slice(1), result] },
    { previous_response_id: id, input: [result] },
  ]) {
    await postJson(server, PATH, { ...shared, ...fields });
    assert.deepEqual(plainData(server.requests.at(-1).messages), [
      { role: "system", text: "Be brief." },
      { role: "user", text: "Hi" },
      {
        role: "assistant",
        reasoning: "Hm.",
        text: "Wait.",
        calls: [{ id: result.call_id, name: "look", arguments: "{}" }],
      },
      { role: "tool", callId: result.call_id, text: "ok" },
    ]);
  }
});

test("a response can be fetched until it is deleted, and what continues it outlives it", async () => {
  const server = fakeServer("Yes.");
  const first = await postJson(server, PATH, { input: "One", instructions: "Only once." });
  const second = await postJson(server, PATH, { input: "Two", previous_response_id: first.id });
  assert.deepEqual(await (await server.fetch(`${PATH}/${first.id}`)).json(), first);
  assert.equal((await (await server.fetch(`${PATH}/${first.id}`, { method: "DELETE" })).json()).deleted, true);
  assert.equal((await server.fetch(`${PATH}/${first.id}`)).status, 404);
  const third = await postJson(server, PATH, { input: "Three", previous_response_id: second.id, store: false });
  assert.deepEqual(
    server.requests.at(-1).messages.map(({ text }) => text),
    ["One", "Yes.", "Two", "Yes.", "Three"],
  );
  const { error } = await postJson(server, PATH, { input: "Four", previous_response_id: third.id }, 404);
  assert.equal(error.param, "previous_response_id");
});

test("a full store forgets the least recently used response, and its items", () => {
  const entry = (id) => ({ response: { id, output: [{ id: `item-${id}` }] }, input: [] });
  const store = new ResponseStore(2 * JSON.stringify(entry("a")).length);
  store.add(entry("a"));
  store.add(entry("b"));
  store.get("a");
  store.add(entry("c"));
  assert.deepEqual(
    ["a", "b", "c"].map((id) => Boolean(store.get(id) || store.item(`item-${id}`))),
    [true, false, true],
  );
});

test("a response that is larger than the whole store is kept until the next one comes", () => {
  const store = new ResponseStore(200);
  const add = (id, text) => store.add({ response: { id, output: [{ id: `item-${id}`, text }] }, input: [] });
  const held = () => ["a", "b", "c"].filter((id) => store.item(`item-${id}`));
  add("a", "");
  add("b", "x".repeat(300));
  assert.deepEqual(held(), ["b"]);
  add("c", "");
  assert.deepEqual(held(), ["c"]);
});

test("text.format, reasoning.effort and tool_choice reach the engine", async () => {
  const server = fakeServer();
  const schema = { type: "object" };
  const tool_choice = {
    type: "allowed_tools",
    mode: "required",
    tools: [{ type: "custom", name: "patch" }, { type: "web_search" }],
  };
  const text = { format: { type: "json_schema", name: "r", schema, strict: true }, verbosity: "low" };
  await postJson(server, PATH, {
    input: "Hi",
    tools: [look, patch],
    tool_choice,
    text,
    reasoning: { effort: "low", summary: "auto" },
  });
  const { format, reasoningEffort, toolChoice } = server.requests.at(-1);
  assert.deepEqual(format, { kind: "json", schema, strict: true });
  assert.deepEqual([reasoningEffort, toolChoice], ["low", { mode: "required", only: ["patch"], parallel: true }]);
});

for (const [fields, param] of [
  [{ input: undefined }, "input"],
  [{ input: [{ role: "user", content: [{ type: "input_image", image_url: "data:," }] }] }, "input[0].content[0]"],
  [{ input: [{ type: "function_call", name: "a" }] }, "input[0].call_id"],
  [{ input: [{ id: "msg_absent" }] }, "input[0].id"],
  [{ input: "x".repeat(5000) }, "input"],
  [{ tools: [{ type: "function" }] }, "tools[0].name"],
  [
    { tools: [{ type: "web_search" }, { ...look, strict: true, parameters: { $ref: "#/nowhere" } }] },
    "tools[1].parameters",
  ],
  [{ tool_choice: { type: "web_search_preview" } }, "tool_choice.type"],
  [{ text: { format: { type: "json_schema", schema: { $ref: "#/nowhere" } } } }, "text.format"],
  [{ background: true }, "background"],
]) {
  test(`${JSON.stringify(fields).slice(0, 80)} is refused, naming ${param}`, async () => {
    assert.equal((await postJson(fakeServer(), PATH, { input: "Hi", ...fields }, 400)).error.param, param);
  });
}

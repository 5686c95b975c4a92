// Cohere's chat API, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fakeServer } from "../../support/fake-server.ts";
import { call, thought } from "../../support/template.ts";
import { plainData, postJson, postStream, tool, user, withoutIds } from "../../support/wire.ts";

const PATH = "/v2/chat";
const base = { model: "test", messages: [user("Hi")] };
const tools = [tool("look")];

function foldReply([start, ...events]) {
  const { message } = start.delta;
  for (const { type, index, delta } of events) {
    const { content, tool_calls: made } = delta?.message ?? {};
    if (type === "content-start") message.content = [...(message.content ?? []), content];
    if (type === "tool-call-start") message.tool_calls = [...(message.tool_calls ?? []), made];
    if (type === "content-delta")
      for (const [key, text] of Object.entries(content)) message.content[index][key] += text;
    if (type === "tool-call-delta") message.tool_calls[index].function.arguments += made.function.arguments;
  }
  return { message, ...events.at(-1).delta };
}

async function send(server, fields) {
  const body = await postJson(server, PATH, { ...base, ...fields });
  assert.deepEqual(withoutIds(foldReply(await postStream(server, PATH, { ...base, ...fields }))), withoutIds(body));
  return body;
}

test("a thought, a text and calls come back, and replay as one turn", async () => {
  const server = fakeServer(`${thought("Hm.")}Wait.\n${call("look", {})}\n${call("look", { a: 1 })}`);
  const { message, finish_reason } = await send(server, { tools });
  assert.deepEqual(message.content, [
    { type: "thinking", thinking: "Hm." },
    { type: "text", text: "Wait." },
  ]);
  assert.equal(finish_reason, "TOOL_CALL");

  const calls = message.tool_calls.map(({ id, function: made }) => ({ id, ...made }));
  assert.deepEqual(
    calls.map((made) => made.arguments),
    ["{}", '{"a":1}'],
  );
  const content = [
    { type: "document", document: { data: { size: 3 } } },
    { type: "text", text: "ok" },
  ];
  await send(server, { tools, messages: [user("Hi"), message, { role: "tool", tool_call_id: calls[0].id, content }] });
  assert.deepEqual(plainData(server.requests.at(-1).messages.slice(1)), [
    { role: "assistant", reasoning: "Hm.", text: "Wait.", calls },
    { role: "tool", callId: calls[0].id, text: '{"size":3}\nok' },
  ]);
});

test("a plain answer has no tool_calls key, and finish_reason says what ended it", async () => {
  for (const [fields, text, reason] of [
    [{}, "Fine.", "COMPLETE"],
    [{ max_tokens: 2 }, "Fi", "MAX_TOKENS"],
    [{ stop_sequences: ["ne"] }, "Fi", "STOP_SEQUENCE"],
  ]) {
    const { message, finish_reason } = await send(fakeServer("Fine."), fields);
    assert.deepEqual([message, finish_reason], [{ role: "assistant", content: [{ type: "text", text }] }, reason]);
  }
});

test("Cohere's spellings reach the engine", async () => {
  const server = fakeServer();
  const json_schema = { type: "object" };
  const response_format = { type: "json_object", json_schema };
  const thinking = { type: "enabled", token_budget: 9 };
  await send(server, { tools, strict_tools: true, tool_choice: "REQUIRED", response_format, thinking, k: 5, p: 0.5 });
  const { toolChoice, format, thinkingBudget, tools: offered } = server.requests.at(-1);
  assert.deepEqual(
    [toolChoice.mode, format.schema, thinkingBudget, offered[0].strict],
    ["required", json_schema, 9, true],
  );
  assert.deepEqual([server.lastJob().sampling.topK, server.lastJob().sampling.topP], [5, 0.5]);
});

test("errors are in Cohere's envelope, before and after the 200", async () => {
  assert.match((await postJson(fakeServer(), PATH, { ...base, logprobs: true }, 400)).message, /^logprobs: /);
  const events = await postStream(fakeServer([new Error("The engine crashed.")]), PATH, base);
  assert.deepEqual(
    events.map(({ type }) => type),
    ["message-start", "message-end"],
  );
  assert.deepEqual([events[1].delta.finish_reason, events[1].delta.error], ["ERROR", "The engine crashed."]);
});

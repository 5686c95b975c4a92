// Anthropic's Messages API, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fakeServer } from "../../support/fake-server.ts";
import { call, thought } from "../../support/template.ts";
import { plainData, post, postJson, postStream, user, withoutIds } from "../../support/wire.ts";

const PATH = "/v1/messages";
const base = { model: "test", max_tokens: 400, messages: [user("Hi")] };
const look = { name: "look", input_schema: { type: "object", properties: { path: { type: "string" } } } };

function foldMessage(events) {
  assert.deepEqual(
    [events[0].type, ...events.slice(-2).map(({ type }) => type)],
    ["message_start", "message_delta", "message_stop"],
  );
  const { message } = events[0];
  let json = "";
  for (const { type, index, content_block, delta, usage } of events) {
    const block = message.content[index];
    if (type === "content_block_start") assert.equal(message.content.push(content_block), index + 1);
    if (delta?.type === "input_json_delta") json += delta.partial_json;
    else if (type === "content_block_delta")
      for (const key of ["text", "thinking", "signature"]) if (key in delta) block[key] += delta[key];
    if (type === "content_block_stop" && block.type === "tool_use") [block.input, json] = [JSON.parse(json), ""];
    if (type === "message_delta") Object.assign(message, delta, { usage: { ...message.usage, ...usage } });
  }
  return message;
}

async function send(server, fields) {
  const body = await postJson(server, PATH, { ...base, ...fields });
  assert.deepEqual(withoutIds(foldMessage(await postStream(server, PATH, { ...base, ...fields }))), withoutIds(body));
  return body;
}

test("a thought, a text and a call are three blocks, and cached tokens are counted apart", async () => {
  const server = fakeServer(`${thought("Hm.")}Wait.\n${call("look", { path: "a" })}`, { cachedTokens: 5 });
  const { content, stop_reason, usage } = await send(server, { tools: [look] });
  assert.deepEqual(withoutIds(content), [
    { type: "thinking", thinking: "Hm.", signature: "plumbline1." },
    { type: "text", text: "Wait.", citations: null },
    { type: "tool_use", name: "look", input: { path: "a" }, caller: { type: "direct" } },
  ]);
  assert.equal(stop_reason, "tool_use");
  assert.deepEqual([usage.cache_read_input_tokens, usage.output_tokens_details], [5, { thinking_tokens: 7 }]);
  const counted = await postJson(server, `${PATH}/count_tokens`, { messages: base.messages, tools: [look] });
  assert.deepEqual(counted, { input_tokens: usage.input_tokens + 5 });
});

test("stop_reason says what ended the message", async () => {
  for (const [fields, reason, sequence] of [
    [{}, "end_turn", null],
    [{ max_tokens: 2 }, "max_tokens", null],
    [{ stop_sequences: ["ne"] }, "stop_sequence", "ne"],
  ]) {
    const { stop_reason, stop_sequence } = await send(fakeServer("Fine."), fields);
    assert.deepEqual([stop_reason, stop_sequence], [reason, sequence]);
  }
});

test("a call's numbers keep their spelling, and a cut call has no input", async () => {
  const server = fakeServer(
    '<tool_call>\n{"name": "look", "arguments": {"id": 12345678901234567890, "x": 1.0}}\n</tool_call>',
  );
  const text = await (await post(server, PATH, { ...base, tools: [look] })).text();
  assert.ok(text.includes('"input":{"id":12345678901234567890,"x":1.0}'), text);
  const cut = await postJson(server, PATH, { ...base, tools: [look], max_tokens: 45 });
  assert.deepEqual([cut.content[0].input, cut.stop_reason], [{}, "max_tokens"]);
});

test("a reply replays as one turn, even when its thought was omitted", async () => {
  const server = fakeServer(`${thought("Hm.")}Wait.\n${call("look", {})}`);
  const { content } = await send(server, { tools: [look], thinking: { type: "adaptive", display: "omitted" } });
  assert.equal(content[0].thinking, "");
  const { id } = content[2];
  const result = { type: "tool_result", tool_use_id: id, is_error: true, content: [{ type: "image", source: {} }] };
  await send(server, {
    system: [
      { type: "text", text: "x-anthropic-billing-header: cch=1fdf3;" },
      { type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } },
    ],
    messages: [user("Hi"), { role: "assistant", content }, user([result, { type: "text", text: "Go on." }])],
    tools: [{ type: "web_search_20250305", name: "web_search" }, look],
  });
  const { messages, tools } = plainData(server.requests.at(-1));
  assert.deepEqual(tools, [{ name: "look", parameters: look.input_schema }]);
  assert.deepEqual(messages, [
    { role: "system", text: "Be brief." },
    { role: "user", text: "Hi" },
    { role: "assistant", reasoning: "Hm.", text: "Wait.", calls: [{ id, name: "look", arguments: "{}" }] },
    { role: "tool", callId: id, text: 'Error: [Omitted: content of type "image". This model reads only text.]' },
    { role: "user", text: "Go on." },
  ]);
});

test("thinking, tool_choice, the output format and a prefill reach the engine", async () => {
  const server = fakeServer();
  const schema = { type: "object" };
  for (const [fields, expected] of [
    [
      { thinking: { type: "enabled", budget_tokens: 1024 } },
      { templateArguments: { enable_thinking: true }, thinkingBudget: 1024 },
    ],
    [{ thinking: { type: "disabled" } }, { templateArguments: { enable_thinking: false } }],
    [
      { tool_choice: { type: "any", disable_parallel_tool_use: true } },
      { toolChoice: { mode: "required", parallel: false } },
    ],
    [
      { tool_choice: { type: "tool", name: "look" } },
      { toolChoice: { mode: "required", only: ["look"], parallel: false } },
    ],
    [
      { output_config: { effort: "low", format: { type: "json_schema", schema } } },
      { reasoningEffort: "low", format: { kind: "json", schema, strict: "always" } },
    ],
    [{ messages: [user("Hi"), { role: "assistant", content: "Once" }] }, { ending: "continue" }],
  ]) {
    await postJson(server, PATH, { ...base, tools: [look], ...fields });
    for (const [key, value] of Object.entries(expected)) assert.deepEqual(server.requests.at(-1)[key], value);
  }
});

for (const [fields, message, status = 400, type = "invalid_request_error"] of [
  [{ max_tokens: undefined }, /^max_tokens: This field is required/],
  [{ messages: [user("x".repeat(5000))] }, /^prompt is too long: 5019 tokens > 4095 maximum/],
  [{ messages: [user([{ type: "image", source: {} }])] }, /^messages\[0\].content\[0\]: .*only text.*"image"/],
  [{ messages: [user([{ type: "tool_result" }])] }, /^messages\[0\].content\[0\].tool_use_id: /],
  [
    { tools: [{ type: "web_search_20250305" }, { name: "a", strict: true, input_schema: { $ref: "#/nowhere" } }] },
    /^tools\[1\].input_schema: /,
  ],
  [{ model: "claude" }, /"claude"/, 404, "not_found_error"],
]) {
  test(`${JSON.stringify(fields).slice(0, 80)} is refused in Anthropic's envelope`, async () => {
    const body = await postJson(fakeServer(), PATH, { ...base, ...fields }, status);
    assert.deepEqual([body.type, body.error.type], ["error", type]);
    assert.match(body.error.message, message);
  });
}

test("a failure after the 200 is an error event, with no message_stop", async () => {
  const events = await postStream(fakeServer([97, new Error("The engine crashed.")]), PATH, base);
  assert.deepEqual(events.at(-1).error, { type: "api_error", message: "The engine crashed." });
});

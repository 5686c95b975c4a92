// Tools that a Messages conversation defers, loads, adds and removes.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { fakeServer } from "../../support/fake-server.ts";
import { plainData, postJson, user } from "../../support/wire.ts";

const PATH = "/v1/messages";
const tool = (name, more) => ({ name, input_schema: { type: "object" }, ...more });
const later = (name) => tool(name, { defer_loading: true });
const system = (...content) => ({ role: "system", content });
const change = (type, name) => ({ type, tool: { type: "tool_reference", name } });
const defined = (definition) => system({ type: "tool_addition", tool: { type: "tool_definition", definition } });
const used = (name, content) => [
  { role: "assistant", content: [{ type: "tool_use", id: "t1", name, input: {} }] },
  user([{ type: "tool_result", tool_use_id: "t1", content }]),
];
const searched = (...names) =>
  used(
    "ToolSearch",
    names.map((tool_name) => ({ type: "tool_reference", tool_name })),
  );

const server = fakeServer();
const bodyOf = ({ messages = [], ...fields }) => ({ max_tokens: 2, messages: [user("Hi"), ...messages], ...fields });
async function requestFor(fields) {
  await postJson(server, PATH, bodyOf(fields));
  return plainData(server.requests.at(-1));
}
const offered = async (fields) => (await requestFor(fields)).tools.map(({ name }) => name);

test("a deferred tool costs no tokens until Claude Code's search finds it, and the model is told its name", async () => {
  const tools = [tool("ToolSearch"), later("placeholder"), later("weather")];
  const count = (tools) => postJson(server, `${PATH}/count_tokens`, bodyOf({ tools }));
  assert.deepEqual(await count(tools), await count(tools.slice(0, 1)));
  const request = await requestFor({ tools, messages: searched("weather", "gone") });
  assert.deepEqual(
    request.tools.map(({ name }) => name),
    ["ToolSearch", "weather"],
  );
  assert.equal(request.messages.at(-1).text, 'The tool "weather" is now available.\nThe tool "gone" is not available.');
});

const hosted = { type: "tool_search_tool_bm25_20251119", name: "tool_search_tool_bm25" };
for (const [when, fields, expected] of [
  ["a system message adds it", { messages: [system(change("tool_addition", "b"))] }, ["b"]],
  ["the model has called it", { messages: used("b", "Done.") }, ["b"]],
  ["the tool choice names it", { tool_choice: { type: "tool", name: "b" } }, ["b"]],
  ["a call is forced and there is no other", { tool_choice: { type: "any" } }, ["a", "b"]],
  ["it would wait for Anthropic's own search", { tools: [hosted, later("a")] }, ["a"]],
]) {
  test(`a deferred tool is offered when ${when}`, async () => {
    assert.deepEqual(await offered({ tools: [later("a"), later("b")], ...fields }), expected);
  });
}

test("a tool can be defined in mid-conversation, in place of one with its name", async () => {
  const messages = [defined(tool("a", { description: "New." })), defined(tool("b")), defined(hosted)];
  const { tools } = await requestFor({ tools: [tool("a", { description: "Old." })], messages });
  assert.deepEqual(
    tools.map(({ name, description }) => description ?? name),
    ["New.", "b"],
  );
});

test("after any run of changes, a tool is on offer if the last word on it says so", async () => {
  const names = ["a", "b", "c"];
  const step = fc.tuple(fc.constantFrom("tool_addition", "tool_removal", "search"), fc.constantFrom(...names));
  const property = fc.asyncProperty(fc.subarray(names), fc.array(step), async (deferred, steps) => {
    const tools = names.map((name) => (deferred.includes(name) ? later(name) : tool(name)));
    const messages = steps.flatMap(([type, name]) => (type === "search" ? searched(name) : system(change(type, name))));
    const due = names.filter((name) => {
      const last = steps.findLast((step) => step[1] === name);
      return last ? last[0] !== "tool_removal" : !deferred.includes(name);
    });
    assert.deepEqual((await offered({ tools, messages })).sort(), due);
  });
  await fc.assert(property, { seed: 7, numRuns: 80 });
});

test("a system message can set the effort with no content, or last only until the next user message", async () => {
  const brief = (content) => ({ role: "system", content, clear_at: "next_user_message" });
  const { messages, reasoningEffort, ending } = await requestFor({
    output_config: { effort: "high" },
    messages: [brief("Old."), user("Two"), brief("New."), { role: "system", output_config: { effort: "low" } }],
  });
  assert.deepEqual([messages.map(({ text }) => text), reasoningEffort, ending], [["Hi", "Two", "New."], "low", "open"]);
});

const broken = tool("b", { strict: true, input_schema: { $ref: "#/nowhere" } });
for (const [fields, path] of [
  [{ tools: [later("a"), broken] }, "tools[1].input_schema"],
  [{ tools: [tool("a"), later("a")] }, "tools[1].name"],
  [{ messages: [defined(broken)] }, "messages[1].content[0].tool.definition.input_schema"],
  [
    { messages: [system({ type: "tool_addition", tool: { type: "mcp_toolset_reference", server_name: "s" } })] },
    "messages[1].content[0].tool.type",
  ],
]) {
  test(`a refusal names ${path}`, async () => {
    const { error } = await postJson(server, PATH, bodyOf(fields), 400);
    assert.ok(error.message.startsWith(`${path}: `), error.message);
  });
}

// Tools that a Responses conversation adds or loads, and messages between agents, in the forms that Codex CLI sends.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { markerId } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { call } from "../../support/template.ts";
import { plainData, post, postJson, user, withoutIds } from "../../support/wire.ts";
import { PATH, respond } from "./respond.ts";

const fn = (name, more) => ({ type: "function", name, parameters: { type: "object", properties: {} }, ...more });
const later = (name, more) => fn(name, { defer_loading: true, ...more });
const namespace = (name, ...tools) => ({ type: "namespace", name, description: "", tools });
const added = (...tools) => ({ type: "additional_tools", role: "developer", tools });
const SEARCH = {
  type: "tool_search",
  execution: "client",
  description: "Finds tools.",
  parameters: { type: "object", properties: { query: { type: "string" } } },
};
const searched = (...tools) => [
  { type: "tool_search_call", call_id: "s1", status: "completed", execution: "client", arguments: { query: "sky" } },
  { type: "tool_search_output", id: "tso_1", call_id: "s1", status: "completed", execution: "client", tools },
];

async function requestFor(fields) {
  const server = fakeServer();
  await postJson(server, PATH, { input: "Hi", ...fields });
  return plainData(server.requests.at(-1));
}
const offered = async (fields) => (await requestFor(fields)).tools.map(({ name }) => name);

test("additional_tools gives the prompt that tools would, and its tools can be called", async () => {
  const server = fakeServer(call("exec", { input: "1" }));
  const tools = [namespace("functions", { type: "custom", name: "exec" }, fn("wait")), { type: "web_search" }];
  await postJson(server, PATH, { input: "Hi", tools });
  const prompt = server.lastPrompt();
  const { output } = await respond(server, { input: [added(...tools), user("Hi")] });
  assert.equal(server.lastPrompt(), prompt);
  assert.deepEqual(withoutIds(output), [
    { type: "custom_tool_call", status: "completed", namespace: "functions", name: "exec", input: "1" },
  ]);
});

test("a later definition of a tool replaces the earlier one", async () => {
  const input = [user("Hi"), added(fn("a", { description: "New." }), fn("c"))];
  const { tools } = await requestFor({ tools: [fn("a", { description: "Old." }), fn("b")], input });
  assert.deepEqual(
    tools.map(({ name, description }) => description ?? name),
    ["New.", "b", "c"],
  );
});

test("the model searches, learns what was found, and calls it, with replayed or stored items", async () => {
  const server = fakeServer((job) =>
    job.prompt.includes(markerId("<tool_response>")) ? call("weather", {}) : call("tool_search", { query: "sky" }),
  );
  const first = await respond(server, { input: "Hi", tools: [SEARCH] });
  assert.deepEqual(withoutIds(first.output), [
    { type: "tool_search_call", status: "completed", execution: "client", arguments: { query: "sky" } },
  ]);
  assert.deepEqual(first.tools, [SEARCH]);
  assert.match(server.lastPrompt(), /"name": "tool_search", "description": "Finds tools\."/);

  const [{ id, call_id }] = first.output;
  const result = { type: "tool_search_output", call_id, tools: [namespace("mcp__sky", later("weather"))] };
  for (const fields of [
    { input: [user("Hi"), ...first.output, result] },
    { input: [user("Hi"), { id }, result] },
    { previous_response_id: first.id, input: [result] },
  ]) {
    const second = await respond(server, { tools: [SEARCH], ...fields });
    assert.deepEqual([second.output[0].namespace, second.output[0].name], ["mcp__sky", "weather"]);
    assert.deepEqual(plainData(server.requests.at(-1).messages.slice(1)), [
      { role: "assistant", text: "", calls: [{ id: call_id, name: "tool_search", arguments: '{"query":"sky"}' }] },
      { role: "tool", callId: call_id, text: 'These tools are now available: "weather".' },
    ]);
    await postJson(server, PATH, { tools: [SEARCH], previous_response_id: second.id, input: "Again" });
    assert.equal(server.requests.at(-1).tools.at(-1).name, "weather", "it stays loaded");
  }
});

test("a search keeps the spelling of its numbers, and a cut one has no arguments", async () => {
  const server = fakeServer(
    '<tool_call>\n{"name": "tool_search", "arguments": {"id": 12345678901234567890}}\n</tool_call>',
  );
  const request = { input: "Hi", tools: [SEARCH] };
  assert.match(await (await post(server, PATH, request)).text(), /"arguments":\{"id":12345678901234567890\}/);
  const { id } = await postJson(server, PATH, request);
  const replayed = '{"input":[{"type":"tool_search_call","arguments":{"id":12345678901234567890}}]}';
  for (const body of [{ previous_response_id: id, input: "Next" }, replayed]) {
    await postJson(server, PATH, body);
    assert.match(server.lastPrompt(), /"arguments": \{"id": ?12345678901234567890\}/);
  }
  const [cut] = (await respond(server, { ...request, max_output_tokens: 50 })).output;
  assert.deepEqual([cut.status, cut.arguments], ["incomplete", {}]);
});

test("a search that finds nothing says so", async () => {
  const { messages } = await requestFor({ tools: [SEARCH], input: [user("Hi"), ...searched()] });
  assert.equal(messages.at(-1).text, "No tools were found.");
});

const allowed = (...tools) => ({ type: "allowed_tools", mode: "required", tools });
for (const [name, fields, expected] of [
  ["waits for the client's search", { tools: [later("a"), SEARCH] }, ["tool_search"]],
  ["is offered if there is no search", { tools: [later("a")] }, ["a"]],
  ["is offered if the search is hosted", { tools: [later("a"), { type: "tool_search" }] }, ["a"]],
  [
    "is offered if the tool choice names it",
    { tools: [later("a"), later("b"), SEARCH], tool_choice: { type: "function", name: "b" } },
    ["b", "tool_search"],
  ],
  [
    "is offered if its namespace is allowed",
    { tools: [namespace("n", later("a")), SEARCH], tool_choice: allowed({ type: "namespace", name: "n" }) },
    ["a", "tool_search"],
  ],
]) {
  test(`a deferred tool ${name}`, async () => assert.deepEqual(await offered(fields), expected));
}

test("allowed_tools can name the search", async () => {
  const { toolChoice } = await requestFor({ tools: [fn("a"), SEARCH], tool_choice: allowed({ type: "tool_search" }) });
  assert.deepEqual(toolChoice.only, ["tool_search"]);
});

test("a function named tool_search stays apart from the search", async () => {
  const server = fakeServer(`${call("tool_search", {})}\n${call("client__tool_search", {})}`);
  const { output } = await respond(server, { input: "Hi", tools: [SEARCH, fn("tool_search")] });
  assert.deepEqual(
    output.map(({ type }) => type),
    ["function_call", "tool_search_call"],
  );
});

test("whatever is found, and however often, each tool is offered once and a call to it comes back as it", async () => {
  const identity = fc.tuple(fc.constantFrom(undefined, "m", "n"), fc.constantFrom("a", "b", "tool_search"));
  const entry = ([space, name]) => (space ? namespace(space, later(name)) : later(name));
  const searches = fc.array(fc.array(identity, { maxLength: 4 }), { maxLength: 3 });
  const property = fc.asyncProperty(fc.uniqueArray(identity, { selector: String }), searches, async (known, found) => {
    const request = {
      tools: [SEARCH, ...known.map(entry)],
      input: [user("Hi"), ...found.flatMap((tools) => searched(...tools.map(entry)))],
    };
    const server = fakeServer(() => server.requests[0].tools.map(({ name }) => call(name, {})).join("\n"), {
      groups: [500],
    });
    const [search, ...calls] = (await postJson(server, PATH, request)).output;
    assert.equal(search.type, "tool_search_call");
    assert.deepEqual(
      calls.map((made) => String([made.namespace, made.name])),
      [...new Set(found.flat().map(String))],
    );
  });
  await fc.assert(property, { seed: 5, numRuns: 60 });
});

test("an agent's message is read as the user's, with the task that Codex labels as encrypted", async () => {
  const content = [
    { type: "input_text", text: "Payload:" },
    { type: "encrypted_content", encrypted_content: "Count the files." },
    { type: "encrypted_content", encrypted_content: `gAAAAAB${"x-_9".repeat(30)}=` },
    { type: "input_image", image_url: "data:," },
  ];
  const { messages } = await requestFor({ input: [{ type: "agent_message", author: "/a", recipient: "/b", content }] });
  const note = (type) => `[Omitted: content of type "${type}". This model reads only text.]`;
  const lines = ['Message from the agent "/a" to "/b":', "Payload:", "Count the files."];
  assert.deepEqual(messages, [
    { role: "user", text: [...lines, note("encrypted_content"), note("input_image")].join("\n") },
  ]);
});

test("a function's output needs no call", async () => {
  const { messages } = await requestFor({ input: [user("Hi"), { type: "function_call_output", output: "News." }] });
  assert.deepEqual(messages[1], { role: "tool", callId: "", text: "News." });
});

const broken = fn("a", { strict: true, parameters: { $ref: "#/nowhere" } });
const many = (name) => added(...Array.from({ length: 600 }, (_, index) => fn(name + index)));
for (const [name, input, param] of [
  ["an added tool that is broken", [user("Hi"), added(fn("b"), broken)], "input[1].tools[1].parameters"],
  ["a found one", [user("Hi"), ...searched(namespace("n", broken))], "input[2].tools[0].tools[0].parameters"],
  ["one name twice in a list", [user("Hi"), added(fn("a"), fn("a"))], "input[1].tools[1].name"],
  ["too many tools in all", [user("Hi"), many("a"), many("b")], "input[2].tools"],
  ["tools with no message", [added(fn("a"))], "input"],
  ["another server's compaction", [{ type: "compaction", encrypted_content: "abc" }], "input[0].type"],
]) {
  test(`${name} is refused, naming ${param}`, async () => {
    assert.equal((await postJson(fakeServer(), PATH, { input }, 400)).error.param, param);
  });
}

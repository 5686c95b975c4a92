// How a chat request's fields reach the engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { END } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { CHAT, postJson, tool, user } from "../../support/wire.ts";

const server = fakeServer("Fine.", { samplingDefaults: { temperature: 0.6, topK: 20 } });
const tools = [tool("a"), tool("b")];
const schema = { type: "object", properties: { a: { type: "string", default: null } } };

/** What the engine was asked, less its undefined keys. */
async function sent(fields) {
  await postJson(server, CHAT, { messages: [user("Hi")], seed: 1, ...fields });
  return JSON.parse(JSON.stringify({ request: server.requests.at(-1), job: server.lastJob() }));
}

test("sampling comes from the request, then the model, then neutral values", async () => {
  const { job } = await sent({ top_k: -1, top_p: 0.5, logit_bias: { 7: -1000, 8: 2.5 }, presence_penalty: 1 });
  assert.deepEqual(job.sampling, {
    temperature: 0.6,
    topK: 0,
    topP: 0.5,
    minP: 0,
    repetitionPenalty: 1,
    presencePenalty: 1,
    frequencyPenalty: 0,
    logitBias: [
      [7, -100],
      [8, 2.5],
    ],
    seed: 1,
  });
});

test("a 64-bit seed is accepted", async () => {
  assert.ok(Number.isSafeInteger((await sent({ seed: 2 ** 63 })).job.sampling.seed));
});

test("the output limit is clamped to the room left", async () => {
  for (const fields of [{}, { max_tokens: 1e9 }, { max_tokens: 1, max_completion_tokens: 5000 }]) {
    const { job } = await sent(fields);
    assert.equal(job.prompt.length + job.maxTokens, 4096);
  }
});

test("ignore_eos leaves only the client's stop tokens", async () => {
  assert.deepEqual((await sent({ stop_token_ids: [1] })).job.endTokens, [END, 1]);
  assert.deepEqual((await sent({ stop_token_ids: [1], ignore_eos: true })).job.endTokens, [1]);
});

test("null, empty, unknown and harmless fields change nothing", async () => {
  const plain = await sent({});
  const names = [
    "model",
    "n",
    "temperature",
    "stop",
    "tools",
    "tool_choice",
    "response_format",
    "structured_outputs",
    "logit_bias",
    "stream",
    "stream_options",
    "max_tokens",
    "cache_salt",
    "reasoning_effort",
  ];
  for (const fields of [
    Object.fromEntries(names.map((name) => [name, null])),
    {
      model: "",
      stop: "",
      tools: [],
      tool_choice: "",
      response_format: {},
      logit_bias: {},
      reasoning_effort: "",
      guided_choice: [],
    },
    {
      stop: [],
      response_format: { type: "text" },
      top_logprobs: 0,
      thinking_token_budget: -1,
      chat_template_kwargs: {},
    },
    { user: "me", store: true, metadata: { a: 1 }, prompt_cache_key: "k", verbosity: "low", made_up: [1] },
    { modalities: ["text"], use_beam_search: false, echo: false, functions: [], add_generation_prompt: true },
    { messages: [user([{ type: "text", text: "Hi", cache_control: { type: "ephemeral" } }])] },
  ]) {
    assert.deepEqual(await sent(fields), plain, JSON.stringify(fields));
  }
});

test("history is read in every spelling that clients replay", async () => {
  const { request } = await sent({
    tools,
    messages: [
      {
        role: "developer",
        content: [
          { type: "text", text: "One." },
          { type: "text", text: "Two." },
        ],
      },
      { ...user("Go"), name: "Ann" },
      {
        role: "assistant",
        content: null,
        reasoning_content: "r",
        annotations: null,
        tool_calls: [
          { id: "1", function: { name: "a", arguments: { x: 1 } } },
          { id: "2", type: "function", function: { name: "b", arguments: '{"cut' } },
        ],
      },
      {
        role: "tool",
        tool_call_id: "1",
        content: [
          { type: "text", text: "See:" },
          { type: "image_url", image_url: { url: "data:," } },
        ],
      },
      { role: "tool", tool_call_id: "2", content: null },
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "t" },
          { type: "refusal", refusal: "No." },
        ],
        tool_calls: [],
      },
      user(""),
    ],
  });
  assert.deepEqual(request.messages, [
    { role: "developer", text: "One.\nTwo." },
    { role: "user", text: "Go", name: "Ann" },
    {
      role: "assistant",
      text: "",
      reasoning: "r",
      calls: [
        { id: "1", name: "a", arguments: '{"x":1}' },
        { id: "2", name: "b", arguments: '{"cut' },
      ],
    },
    { role: "tool", callId: "1", text: 'See:\n[Omitted: content of type "image_url". This model reads only text.]' },
    { role: "tool", callId: "2", text: "" },
    { role: "assistant", text: "No.", reasoning: "t", calls: [] },
    { role: "user", text: "" },
  ]);
});

test("tool_choice has five forms", async () => {
  const named = { type: "function", function: { name: "b" } };
  for (const [tool_choice, expected] of [
    ["none", { mode: "none", parallel: true }],
    ["auto", { mode: "auto", parallel: true }],
    ["required", { mode: "required", parallel: true }],
    [named, { mode: "required", only: ["b"], parallel: false }],
    [
      { type: "allowed_tools", allowed_tools: { mode: "auto", tools: [named] } },
      { mode: "auto", only: ["b"], parallel: true },
    ],
  ]) {
    assert.deepEqual((await sent({ tools, tool_choice })).request.toolChoice, expected);
  }
});

test("OpenAI's and vLLM's constraint fields merge into one format", async () => {
  const json = { kind: "json", schema, strict: false };
  const response_format = { type: "json_schema", json_schema: { name: "r", schema, strict: true } };
  for (const [fields, format] of [
    [{ response_format: { type: "json_object" } }, { ...json, schema: { type: "object" } }],
    [{ response_format }, { ...json, strict: true }],
    [
      { response_format, structured_outputs: { whitespace_pattern: " ?" } },
      { ...json, strict: true, whitespace: " ?" },
    ],
    [{ structured_outputs: { json: schema, disable_any_whitespace: true } }, { ...json, whitespace: "" }],
    [{ structured_outputs: { json: JSON.stringify(schema), regex: null, json_object: false } }, json],
    [
      { response_format: { type: "text" }, structured_outputs: { regex: "a+" } },
      { kind: "regex", pattern: "a+" },
    ],
    [
      { guided_json: schema, guided_whitespace_pattern: " " },
      { ...json, whitespace: " " },
    ],
    [{ guided_choice: ["a", "b"] }, { kind: "choice", options: ["a", "b"] }],
    [{ guided_grammar: 'start: "a"' }, { kind: "grammar", source: 'start: "a"' }],
  ]) {
    assert.deepEqual((await sent(fields)).request.format, format);
  }
});

test("a schema's own keys pass untouched, __proto__ included", async () => {
  const parameters = JSON.parse('{"type":"object","properties":{"__proto__":{"const":null}}}');
  const { request } = await sent({ tools: [{ type: "function", function: { name: "a", parameters } }] });
  assert.equal(JSON.stringify(request.tools[0].parameters), JSON.stringify(parameters));
});

test("continue_final_message leaves the last turn open", async () => {
  await sent({ messages: [user("Hi"), { role: "assistant", content: "Once upon" }], continue_final_message: true });
  assert.ok(server.lastPrompt().endsWith("assistant\nOnce upon"));
});

// Bad requests get a 4xx that names the field, before any work is done.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { LIMITS } from "../../api/http/limits.ts";
import { fakeServer } from "../support/fake-server.ts";
import { CHAT, COMPLETIONS, post, postJson, tool, user } from "../support/wire.ts";

const server = fakeServer();
const messages = [user("Hi")];

async function refusal(path, body, status = 400, from = server) {
  const before = from.engine.sequences.length;
  const { error } = await postJson(from, path, body, status);
  assert.deepEqual(Object.keys(error), ["message", "type", "param", "code"]);
  assert.equal(from.engine.sequences.length, before, "nothing was submitted");
  return error;
}

for (const [fields, param, message] of [
  [{ temperature: "hot" }, "temperature", /Expected a number, but got "hot"/],
  [{ temperature: [] }, "temperature", /Expected a number/],
  [{ top_p: 1.5 }, "top_p", /<=1, but got 1.5/],
  [{ max_tokens: 1.5 }, "max_tokens", /whole number/],
  [{ max_tokens: 0 }, "max_tokens", />=1/],
  [{ n: LIMITS.choices + 1 }, "n", /<=128/],
  [{ min_tokens: 9, max_tokens: 8 }, "min_tokens", /9.*8/],
  [{ top_logprobs: 2 }, "top_logprobs", /Set logprobs/],
  [{ messages: undefined }, "messages", /required/],
  [{ messages: [] }, "messages", />=1/],
  [{ messages: [{ role: "", content: "" }] }, "messages[0].role", /"system".*"tool"/],
  [{ messages: [user(1)] }, "messages[0].content", /a string or an array/],
  [{ messages: [user([{ type: "text", text: 1 }])] }, "messages[0].content[0].text", /Expected a string/],
  [{ messages: [user([{ type: "image_url", image_url: {} }])] }, "messages[0].content[0]", /only text.*image_url/],
  [{ messages: [{ role: "tool", tool_call_id: 1 }] }, "messages[0].tool_call_id", /a string/],
  [{ messages: Array(LIMITS.messages + 1).fill(0) }, "messages", /at most 16384/],
  [{ stop: [1] }, "stop[0]", /Expected a string/],
  [{ stop: Array(LIMITS.stopStrings + 1).fill("a") }, "stop", /at most 64/],
  [{ stop_token_ids: [265] }, "stop_token_ids", /265.*0 to 264/],
  [{ logit_bias: { 5000000: 1 } }, "logit_bias", /5000000/],
  [{ n: 128, logit_bias: { ...Array(2049).fill(1) } }, "logit_bias", /limit of 262144/],
  [{ logit_bias: { hello: 1 } }, "logit_bias", /"hello"/],
  [{ tools: [{ type: "custom", custom: { name: "a" } }] }, "tools[0].type", /Expected "function"/],
  [{ tools: [tool("a"), tool("a")] }, "tools[1].function.name", /a/],
  [{ tools: [tool("a")], tool_choice: "always" }, "tool_choice", /"required"/],
  [{ tools: [tool("a")], tool_choice: { type: "function", function: { name: "b" } } }, "tool_choice", /"b"/],
  [{ response_format: { type: "json_schema" } }, "response_format.json_schema", /required/],
  [{ response_format: { type: "xml" } }, "response_format.type", /"json_schema"/],
  [{ guided_json: { $ref: "#/$defs/Absent" } }, "guided_json", /Absent/],
  [{ guided_json: "{" }, "guided_json", /not valid JSON/],
  [{ structured_outputs: { whitespace_pattern: " " } }, "structured_outputs", /no constraint/],
  [{ structured_outputs: { regex: "a", choice: ["a"] } }, "structured_outputs.choice", /one constraint/],
  [{ response_format: { type: "json_object" }, guided_regex: "a" }, "guided_regex", /response_format is another/],
  [{ continue_final_message: true, add_generation_prompt: true }, "continue_final_message", /Unset one/],
  [{ logits_processors: ["s"] }, "logits_processors", /not supported/],
  [{ modalities: ["text", "audio"] }, "modalities", /only text/],
]) {
  test(`${JSON.stringify(fields).slice(0, 90)} is refused before the 200, naming ${param}`, async () => {
    const error = await refusal(CHAT, { messages, stream: true, ...fields });
    assert.equal(error.param, param);
    assert.match(error.message, message);
  });
}

test("an unknown model is a 404 that lists the served ones", async () => {
  const error = await refusal(CHAT, { messages, model: "gpt" }, 404);
  assert.equal(error.code, "model_not_found");
  assert.match(error.message, /"gpt".*"test"/);
});

test("a prompt must leave room for one token", async () => {
  await postJson(server, COMPLETIONS, { prompt: "x".repeat(4095) });
  const error = await refusal(COMPLETIONS, { prompt: "x".repeat(4096) });
  assert.deepEqual([error.code, error.param], ["context_length_exceeded", "prompt"]);
  assert.match(error.message, /maximum context length is 4096 tokens.* has 4096 input tokens/);
});

test("a hopeless prompt is refused without tokenising all of it", async () => {
  const error = await refusal(CHAT, { messages: [user("x".repeat(5_000_000))] });
  assert.equal(error.code, "context_length_exceeded");
  assert.match(error.message, /maximum context length is 4096 tokens.* at least 26\d{4} input tokens/);
});

test("a model with no chat template serves completions and says how to get chat", async () => {
  const bare = fakeServer("ok", { template: null });
  assert.match((await refusal(CHAT, { messages }, 400, bare)).message, /--chat-template/);
  assert.equal((await postJson(bare, COMPLETIONS, { prompt: "a" })).choices[0].text, "ok");
});

test("a model that cannot generate says so", async () => {
  const embedder = fakeServer("", { app: { models: [{ ...server.model, generator: undefined }] } });
  assert.match((await refusal(CHAT, { messages }, 400, embedder)).message, /cannot generate text/);
});

for (const [name, body, message, status] of [
  ["an empty body", "", /not valid JSON/],
  ["cut JSON", '{"messages": [', /not valid JSON/],
  ["an array", "[]", /must be a JSON object/],
  ["null", "null", /must be a JSON object/],
  ["deep nesting", "[".repeat(100_000), /deeper than 128/],
  ["too many values", `[${"0,".repeat(LIMITS.jsonValues)}0]`, /over 4000000 JSON values/],
  ["too many objects", `[${"{},".repeat(LIMITS.jsonFields)}0]`, /over 400000 JSON keys, objects and arrays/],
  ["a huge body", new Uint8Array(LIMITS.bodyBytes + 1), /32 MiB/, 413],
]) {
  test(`${name} is refused`, async () => assert.match((await refusal(CHAT, body, status)).message, message));
}

test("a BOM, and brackets and escapes inside strings, are fine", async () => {
  const body = JSON.stringify({ messages: [user(`\\"${"[".repeat(200)}\\`), user("[".repeat(200))] }, null, 2);
  await postJson(server, CHAT, `\ufeff${body.replaceAll("\n", "\r\n")}`);
});

test("no value in any field is a server error", { timeout: 60_000 }, async () => {
  const names = [
    "messages",
    "prompt",
    "tools",
    "tool_choice",
    "stop",
    "response_format",
    "structured_outputs",
    "logit_bias",
    "n",
    "seed",
    "max_tokens",
    "chat_template_kwargs",
    "guided_json",
    "stream_options",
    "echo",
    "logprobs",
    "__proto__",
  ];
  const fields = fc.dictionary(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 3 }), { maxKeys: 2 });
  const property = fc.asyncProperty(fc.constantFrom(CHAT, COMPLETIONS, "/tokenize"), fields, async (path, fields) => {
    const response = await post(server, path, { messages, prompt: path === COMPLETIONS ? "a" : null, ...fields });
    assert.ok([200, 400].includes(response.status), await response.text());
  });
  await fc.assert(property, { seed: 2, numRuns: 500 });
});

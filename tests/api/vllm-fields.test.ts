// No field that vLLM reads is passed over in silence, unless it would change nothing.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fakeServer } from "../support/fake-server.ts";
import { CHAT, COMPLETIONS, post, tool, user } from "../support/wire.ts";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const VLLM = read("vllm-fields.txt")
  .split("\n\n")
  .slice(1)
  .map((block) => block.trim().split(/\s+/));

/** In vLLM these are only echoed, or steer a router, or belong to a feature that is refused here. */
const HINTS =
  /^(user|metadata|session_id|service_tier|safety_identifier|prompt_cache_\w+|max_tool_calls|return_mm_kwargs)$/;
/** Pooling here shares no cache and reads no image, and a transcript has no stop strings. */
const MOOT = [
  [/^\/(v1\/embeddings|pooling|classify|rerank|score)$/, /^(cache_salt|mm_processor_kwargs)$/],
  [/^\/v1\/audio/, /^include_stop_str_in_output$/],
];

const { paths, components } = await (await fakeServer().fetch("/openapi.json")).json();
function fieldsOf(path) {
  const [{ schema }] = Object.values(paths[path].post.requestBody.content);
  return (schema.$ref ? components.schemas[schema.$ref.split("/").at(-1)] : schema).properties;
}
const ignoredOf = (path) =>
  Object.entries(fieldsOf(path)).flatMap(([name, field]) =>
    /^Ignored, and named/.test((field.anyOf?.[0] ?? field).description) ? name : [],
  );

test("each of vLLM's fields works, is refused, or is named as ignored", () => {
  assert.equal(VLLM.length, 16);
  for (const [path, ...fields] of VLLM) {
    const isMoot = (field) => HINTS.test(field) || MOOT.some(([paths, names]) => paths.test(path) && names.test(field));
    assert.deepEqual([path, fields.filter((field) => !(field in fieldsOf(path)) && !isMoot(field))], [path, []]);
  }
});

test("docs/api.md lists every ignored field", () => {
  const [, section] = read("../../docs/api.md").match(/## Ignored fields(.*?)\n## /s);
  assert.deepEqual(
    VLLM.flatMap(([path]) => ignoredOf(path)).filter((name) => !section.includes(`\`${name}\``)),
    [],
  );
});

const messages = [user("Hi")];
const BODIES = {
  [CHAT]: { messages },
  [COMPLETIONS]: { prompt: "Hi" },
  "/v1/responses": { input: "Hi" },
  "/v1/messages": { model: "test", messages, max_tokens: 9 },
  "/cohere/v2/chat": { model: "test", messages },
  "/tokenize": { messages },
};

async function named(path, fields) {
  const response = await post(fakeServer(), path, { ...BODIES[path], ...fields });
  assert.equal(response.status, 200, await response.text());
  return response.headers.get("x-ignored-fields");
}

for (const path of Object.keys(BODIES)) {
  test(`${path} serves a request with ignored fields, and names them unless they are blank`, async () => {
    const names = ignoredOf(path);
    const all = (value) => Object.fromEntries(names.map((name) => [name, value]));
    assert.ok(names.length > 0);
    for (const stream of [false, true]) {
      assert.deepEqual((await named(path, { ...all({ key: "\r\né" }), stream })).split(", ").sort(), names.sort());
    }
    for (const blank of [null, "", [], {}]) assert.equal(await named(path, all(blank)), null);
  });
}

test("a value that asks for nothing is not named, and nor is a hint", async () => {
  const fields = { watermarking: false, stream_interval: 1, user: "u", session_id: "s", never_heard_of: 1 };
  assert.equal(await named(CHAT, fields), null);
  assert.equal(await named("/v1/responses", { truncation: "disabled" }), null);
  assert.equal(await named("/v1/responses", { truncation: "auto" }), "truncation");
});

test("a key inside a message or a tool is named by its path", async () => {
  const developer = { role: "developer", content: "Be brief.", tools: [tool("f")] };
  assert.equal(await named(CHAT, { messages: [developer, ...messages] }), "messages.tools");
  assert.equal(await named(CHAT, { tools: [{ ...tool("f"), defer_loading: true }] }), "tools.defer_loading");
});

test("a bad value of a field that was once unknown still gets a 200", async () => {
  for (const [path, field, value] of [
    [CHAT, "request_id", "two words"],
    [CHAT, "request_id", 7],
    [CHAT, "truncation_side", "middle"],
    [CHAT, "return_prompt_text", "yes"],
    [COMPLETIONS, "thinking_token_budget", -5],
    ["/v1/responses", "include_reasoning", "no"],
    ["/v1/messages", "min_tokens", 1.5],
  ]) {
    assert.equal(await named(path, { [field]: value }), field);
  }
});

test("request_id is in the reply's id, the header and the log, and the header outranks it there", async () => {
  const logged = [];
  const server = fakeServer("Fine.", { app: { log: { request: (record) => logged.push(record.request_id) } } });
  const ask = async (path, more, headers) => {
    const init = { headers: { "content-type": "application/json", ...headers } };
    const response = await post(server, path, { ...BODIES[path], request_id: "run-7", ...more }, init);
    return [(await response.json()).id, response.headers.get("x-request-id"), logged.at(-1)];
  };
  assert.deepEqual(await ask(CHAT), ["chatcmpl-run-7", "run-7", "run-7"]);
  assert.deepEqual(await ask(COMPLETIONS, {}, { "x-request-id": "h" }), ["cmpl-run-7", "h", "h"]);
  assert.deepEqual(await ask("/v1/responses", { store: false }), ["run-7", "run-7", "run-7"]);
  assert.match((await ask("/v1/responses"))[0], /^resp_\w{20}/);
});

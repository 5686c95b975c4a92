// The routes that generate nothing: models, health, the tokenizer and rendering.

import assert from "node:assert/strict";
import { test } from "node:test";
import { markerId } from "../support/byte-vocabulary.ts";
import { fakeServer } from "../support/fake-server.ts";
import { CHAT, postJson, tool, user } from "../support/wire.ts";

const server = fakeServer();
const get = async (path, from = server) => {
  const response = await from.fetch(path);
  return [response.status, await response.json()];
};

test("every served name is listed, and can be fetched with or without escaping", async () => {
  const named = fakeServer("", { app: { models: [{ ...server.model, names: ["org/model", "alias"] }] } });
  const [, { data }] = await get("/v1/models", named);
  assert.deepEqual(
    data.map(({ id, max_model_len }) => [id, max_model_len]),
    [
      ["org/model", 4096],
      ["alias", 4096],
    ],
  );
  assert.deepEqual(await get("/v1/models/org/model", named), [200, data[0]]);
  assert.deepEqual(await get("/v1/models/org%2Fmodel", named), [200, data[0]]);
  assert.equal((await get("/v1/models/other", named))[0], 404);
  assert.equal((await get("/v1/models/%E0", named))[0], 400);
  assert.equal((await postJson(named, CHAT, { model: "alias", messages: [user("Hi")] })).model, "alias");
});

test("/health follows the engine", async () => {
  const failing = fakeServer();
  assert.deepEqual(await get("/health", failing), [200, { status: "ok" }]);
  failing.engine.healthy = false;
  assert.equal((await get("/health", failing))[0], 503);
});

test("/version", async () => assert.deepEqual(await get("/version"), [200, { version: "1.2.3" }]));

test("stray slashes and a query are ignored", async () => {
  assert.equal((await get("/v1//models/?beta=true"))[0], 200);
});

test("a wrong base URL or method is told what is right", async () => {
  for (const path of ["/chat/completions", "/v1/v1/chat/completions"]) {
    assert.match((await postJson(server, path, {}, 404)).error.message, /the route is \/v1\/chat\/completions/);
  }
  const response = await server.fetch(CHAT);
  assert.deepEqual([response.status, response.headers.get("allow")], [405, "POST"]);
});

test("/tokenize and /detokenize are inverses", async () => {
  const tokens = [markerId("<think>"), 0xc3, 0xa9];
  assert.deepEqual(await postJson(server, "/tokenize", { prompt: "<think>é" }), {
    count: 3,
    max_model_len: 4096,
    tokens,
  });
  assert.deepEqual(await postJson(server, "/detokenize", { tokens }), { prompt: "<think>é" });
  assert.deepEqual((await postJson(server, "/tokenize", { prompt: "a", return_token_strs: true })).token_strs, ["a"]);
  assert.equal((await postJson(server, "/tokenize", { prompt: "" })).count, 0);
  assert.equal((await postJson(server, "/detokenize", { tokens: [999] }, 400)).error.param, "tokens");
});

test("/tokenize gives a conversation's prompt, even one too long to run", async () => {
  const request = { messages: [user("Hi")], tools: [tool("ping")], chat_template_kwargs: { enable_thinking: false } };
  await postJson(server, CHAT, request);
  assert.deepEqual((await postJson(server, "/tokenize", request)).tokens, server.lastJob().prompt);
  assert.equal((await postJson(server, "/tokenize", { messages: [user("x".repeat(100_000))] })).count, 100_019);
  await postJson(server, "/tokenize", {}, 400);
});

test("a render route gives the prompt that its request would run", async () => {
  for (const [path, request] of [
    [CHAT, { messages: [user("Hi")], tools: [tool("ping")], temperature: 0 }],
    ["/v1/responses", { input: "Hi", instructions: "Be brief.", tools: [{ type: "function", name: "ping" }] }],
    ["/v1/completions", { prompt: ["a", "<think>b"] }],
  ]) {
    await postJson(server, path, request);
    const rendered = [await postJson(server, `${path}/render`, request)].flat();
    assert.deepEqual(rendered.at(-1), { token_ids: server.lastJob().prompt });
  }
});

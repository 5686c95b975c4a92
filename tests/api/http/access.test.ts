// API keys, browser guards and cache salts.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { fakeServer } from "../../support/fake-server.ts";
import { CHAT, COMPLETIONS, post, postJson, user } from "../../support/wire.ts";

const messages = [user("Hi")];
const keyed = fakeServer("Fine.", { app: { keys: ["first", "second key"] } });
const local = fakeServer("Fine.", { app: { browsers: { origins: ["http://app.test"], hosts: ["llm.test"] } } });
const chat = (server, headers) => post(server, CHAT, { messages }, { headers });

test("a key guards every route but health and metrics, and no work is done without it", async () => {
  const { paths } = await (await keyed.fetch("/openapi.json", { headers: { "x-api-key": "first" } })).json();
  const open = [];
  for (const [path, methods] of Object.entries({ ...paths, "/openapi.json": { get: {} }, "/absent": { get: {} } })) {
    for (const method of Object.keys(methods)) {
      for (const spelling of [path, `/${path}/`, `/health/..${path}`]) {
        const response = await keyed.fetch(`http://127.0.0.1${spelling}`, { method: method.toUpperCase() });
        if (response.status !== 401) open.push(path);
        else assert.equal(response.headers.get("www-authenticate"), "Bearer");
      }
    }
  }
  assert.deepEqual([...new Set(open)], ["/health", "/ping", "/health_generate", "/metrics"]);
  assert.equal((await keyed.fetch("/")).status, 200, "the page asks for the key itself");
  assert.equal(keyed.engine.sequences.length, 0);
});

test("any of the keys works, in either header", async () => {
  for (const headers of [
    { authorization: "Bearer first" },
    { authorization: "bearer  second key" },
    { "x-api-key": "first" },
    { authorization: "Bearer placeholder", "x-api-key": "first" },
  ]) {
    assert.equal((await chat(keyed, headers)).status, 200);
  }
});

test("nothing but a whole key works, and the answer does not repeat what was sent", async () => {
  const near = fc.constantFrom("firs", "first1", "FIRST", "second", "first,second key", "");
  const property = fc.asyncProperty(fc.oneof(near, fc.string()), async (key) => {
    for (const headers of [{ authorization: `Bearer ${key}` }, { "x-api-key": key }, { authorization: "first" }]) {
      const response = await chat(keyed, headers);
      assert.equal(response.status, 401);
      assert.match(
        (await response.json()).error.message,
        /^(The API key is wrong|This server needs an API key)\. Send/,
      );
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a 401 comes in the route's dialect", async () => {
  assert.equal((await postJson(keyed, CHAT, {}, 401)).error.code, "invalid_api_key");
  assert.equal((await postJson(keyed, "/v1/messages", {}, 401)).error.type, "authentication_error");
  assert.match((await postJson(keyed, "/v2/chat", {}, 401)).message, /needs an API key/);
});

for (const [headers, status] of [
  [{ host: "localhost:8000" }, 200],
  [{ host: "LOCALHOST." }, 200],
  [{ host: "[::1]:8000" }, 200],
  [{ host: "host.docker.internal:8000" }, 200],
  [{ host: "llm.test:443" }, 200],
  [{ host: "127.0.0.1:8000", origin: "http://127.0.0.1:8000" }, 200],
  [{ host: "127.0.0.1:8000", origin: "https://proxy.test", "sec-fetch-site": "same-origin" }, 200],
  [{ host: "127.0.0.1:8000", origin: "http://app.test" }, 200],
  [{ host: "127.0.0.1:8000", origin: "http://app.test.other.test" }, 403],
  [{ host: "127.0.0.1:8000", origin: "http://127.0.0.1:3000", "sec-fetch-site": "same-site" }, 403],
  [{ host: "127.0.0.1:8000", origin: "null" }, 403],
  [{ host: "other.test:8000", origin: "http://other.test:8000", "sec-fetch-site": "same-origin" }, 403],
  [{ host: "localhost.other.test" }, 403],
  [{ host: "127.0.0.1.other.test" }, 403],
  [{ host: "notlocalhost" }, 403],
]) {
  test(`${JSON.stringify(headers)} gets ${status}`, async () => {
    const before = local.engine.sequences.length;
    const response = await chat(local, headers);
    assert.deepEqual([response.status, local.engine.sequences.length - before], [status, Number(status === 200)]);
    const shared = headers.origin === "http://app.test" ? headers.origin : null;
    assert.equal(response.headers.get("access-control-allow-origin"), shared);
  });
}

test("an allowed page passes its preflight with no key, and can read streams and errors", async () => {
  const server = fakeServer("Fine.", { app: { keys: ["k"], browsers: { origins: ["*"], hosts: ["*"] } } });
  const origin = "http://any.test";
  const asking = { origin, "access-control-request-headers": "authorization,x-stainless-os" };
  const preflight = await server.fetch(CHAT, { method: "OPTIONS", headers: asking });
  assert.equal(preflight.status, 204);
  assert.equal(preflight.headers.get("access-control-allow-headers"), "authorization,x-stainless-os");
  const stream = await post(server, CHAT, { messages, stream: true }, { headers: { origin, "x-api-key": "k" } });
  for (const response of [preflight, stream, await chat(server, { origin })]) {
    assert.equal(response.headers.get("access-control-allow-origin"), origin);
    await response.text();
  }
  assert.equal((await keyed.fetch(CHAT, { method: "OPTIONS", headers: asking })).status, 403);
});

test("every dialect hands cache_salt to the engine", async () => {
  const server = fakeServer();
  for (const [path, body] of [
    [CHAT, { messages }],
    [COMPLETIONS, { prompt: "a" }],
    ["/v1/responses", { input: "Hi" }],
    ["/v1/messages", { messages, max_tokens: 9 }],
    ["/v2/chat", { messages }],
  ]) {
    await postJson(server, path, { ...body, cache_salt: path });
    assert.equal(server.lastJob().cacheSalt, path);
    await postJson(server, path, { ...body, cache_salt: "x".repeat(1025) }, 400);
  }
});

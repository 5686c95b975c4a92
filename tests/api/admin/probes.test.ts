// /ping, /health_generate, /invocations and the routes of dev mode, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Traffic } from "../../../api/http/traffic.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { CHAT, COMPLETIONS, foldChat, post, postJson, postStream, user } from "../../support/wire.ts";

const messages = [user("Hi")];
const get = async (server, path, init) => {
  const response = await server.fetch(path, init);
  return [response.status, await response.json()];
};
const notReady = async (server, query = "") => {
  const [status, body] = await get(server, `/health_generate${query}`);
  assert.deepEqual([status, body.status], [503, "not_ready"]);
  return body.reason;
};

test("the health checks need no key, and fail while the engine is down or the server drains", async () => {
  const traffic = new Traffic();
  const server = fakeServer("", { app: { keys: ["k"], traffic } });
  const checks = [["/ping"], ["/ping", { method: "POST" }], ["/health_generate"]];
  const statuses = () => Promise.all(checks.map(async (check) => (await server.fetch(...check)).status));
  assert.deepEqual(await statuses(), [200, 200, 200]);
  server.engine.healthy = false;
  assert.deepEqual([await statuses(), await notReady(server)], [[503, 503, 503], "engine_dead"]);
  server.engine.healthy = true;
  await traffic.drain(Promise.resolve());
  assert.deepEqual([await statuses(), await notReady(server)], [[503, 503, 503], "shutting_down"]);
});

test("probes share one pass, whether it is late or has just succeeded", async () => {
  const server = fakeServer();
  const pass = Promise.withResolvers();
  let passes = 0;
  server.engine.order = () => passes++ >= 0 && pass.promise;
  for (let round = 0; round < 3; round++) {
    const reasons = await Promise.all(Array.from({ length: 20 }, () => notReady(server, "?timeout_s=0.001")));
    assert.deepEqual(new Set(reasons), new Set(["probe_timeout"]));
  }
  const patient = get(server, "/health_generate?timeout_s=1e99");
  pass.resolve();
  assert.deepEqual([(await patient)[0], (await get(server, "/health_generate"))[0]], [200, 200]);
  assert.deepEqual([passes, server.engine.sequences.length], [1, 0]);
  for (const bad of ["0", "-1", "soon"]) assert.equal((await get(server, `/health_generate?timeout_s=${bad}`))[0], 400);
});

test("a pass that fails is a 503 and is not remembered, and an idle model is left alone", async () => {
  const server = fakeServer();
  const { order } = server.engine;
  server.engine.order = () => Promise.reject(new Error("The engine stopped with signal SIGABRT"));
  assert.equal(await notReady(server), "probe_failed");
  Object.assign(server.engine, { order, idle: true });
  assert.deepEqual([(await get(server, "/health_generate"))[0], server.engine.orders], [200, []]);
  server.engine.idle = false;
  assert.deepEqual([(await get(server, "/health_generate"))[0], server.engine.orders], [200, ["probe"]]);
});

test("/invocations answers as chat or completions would, streams and refusals included", async () => {
  const server = fakeServer();
  for (const [path, body] of [
    [CHAT, { messages, prompt: "ignored" }],
    [COMPLETIONS, { prompt: "Hi", model: "test" }],
    [COMPLETIONS, { prompt: [104], messages: null, model: null }],
    [COMPLETIONS, { prompt: "Hi", messages: [] }],
  ]) {
    const [own, invoked] = [await postJson(server, path, body), await postJson(server, "/invocations", body)];
    assert.deepEqual([invoked.object, invoked.choices], [own.object, own.choices]);
  }
  assert.equal(foldChat(await postStream(server, "/invocations", { messages })).choices[0].message.content, "Fine.");
  for (const body of [{ messages, temperature: -1 }, { messages: [] }, { messages, model: 5 }, []]) {
    assert.deepEqual(await postJson(server, "/invocations", body, 400), await postJson(server, CHAT, body, 400));
  }
  assert.match((await postJson(server, "/invocations", { inputs: "Hi" }, 400)).error.message, /messages .* or prompt/);
  await postJson(server, "/invocations", { messages, model: "other" }, 404);
});

test("/invocations needs the key, and SageMaker's header names the model", async () => {
  const models = [{ ...fakeServer().model, names: ["base", "tuned"] }];
  const server = fakeServer("", { app: { models, keys: ["k"] } });
  await postJson(server, "/invocations", { messages }, 401);
  const headers = { "x-api-key": "k", "X-Amzn-SageMaker-Adapter-Identifier": "tuned" };
  const response = await post(server, "/invocations", { messages, model: "base" }, { headers });
  assert.equal((await response.json()).model, "tuned");
});

test("the routes of dev mode exist only in it, and need the key", async () => {
  const calls = [["/server_info"], ["/reset_prefix_cache?reset_running_requests=true", { method: "POST" }]];
  const statuses = (server, headers) =>
    Promise.all(calls.map(async ([path, init]) => (await server.fetch(path, { ...init, headers })).status));
  assert.deepEqual(await statuses(fakeServer()), [404, 404]);
  const server = fakeServer("", { app: { devMode: true, keys: ["k"] } });
  assert.deepEqual([await statuses(server), server.engine.orders], [[401, 401], []]);
  assert.deepEqual([await statuses(server, { "x-api-key": "k" }), server.engine.orders], [[200, 200], ["reset"]]);
});

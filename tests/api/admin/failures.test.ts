// Who failed and why: the reasons, key names and trace contexts in the log, and the counts by route and by key.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { KeyRing } from "../../../api/http/key-guard.ts";
import { REASONS } from "../../../api/http/reasons.ts";
import { traceparentOf } from "../../../api/http/traceparent.ts";
import { END } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { scrape } from "../../support/metrics.ts";
import { CHAT, post, postJson, postStream, tool, user } from "../../support/wire.ts";

const messages = [user("Hi")];
const metricsOf = async (server) => (await server.fetch("/metrics")).text();

function logged(app = {}, says = "Fine.") {
  const records = [];
  const log = { request: (record) => records.push(record), fault: () => {} };
  return { ...fakeServer(says, { app: { ...app, log }, cachedTokens: 3 }), records };
}

const chat = (body, headers) => (server) => post(server, CHAT, body, { headers });
const schema = { name: "a", strict: true, schema: { $ref: "#/secret" } };
for (const [reason, status, send, app] of [
  ["missing_key", 401, chat({ messages }), { keys: ["k"] }],
  ["wrong_key", 401, chat({ messages }, { "x-api-key": "secret" }), { keys: ["k"] }],
  ["host_not_allowed", 403, chat({}, { host: "secret.test" }), { browsers: { hosts: [], origins: [] } }],
  ["origin_not_allowed", 403, chat({}, { origin: "http://secret.test" })],
  ["unknown_route", 404, (server) => server.fetch("/nowhere?secret")],
  ["wrong_method", 405, (server) => server.fetch(CHAT)],
  ["malformed_path", 400, (server) => server.fetch("/v1/models/%E0")],
  ["malformed_json", 400, chat("{secret")],
  ["body_too_complex", 400, chat("[".repeat(500))],
  ["body_too_large", 413, chat("{}", { "content-length": "999999999" })],
  ["body_compressed", 415, chat("{}", { "content-encoding": "secret" })],
  ["missing_field", 400, chat({})],
  ["wrong_type", 400, chat({ messages, temperature: "secret" })],
  ["out_of_range", 400, chat({ messages, temperature: -1 })],
  ["unsupported_field", 400, chat({ messages, use_beam_search: true })],
  ["model_not_found", 404, chat({ messages, model: "secret" })],
  ["not_found", 404, (server) => server.fetch("/v1/responses/resp_0")],
  ["context_length_exceeded", 400, chat({ messages: [user("secret".repeat(1000))] })],
  ["prompt_refused", 400, (server) => post(server, "/v1/completions", { prompt: [99_999] })],
  ["tools_refused", 400, chat({ messages, tools: [tool("secret"), tool("secret")] })],
  ["format_refused", 400, chat({ messages, response_format: { type: "json_schema", json_schema: schema } })],
]) {
  test(`${reason} is logged and counted, with none of the client's text`, async () => {
    const server = logged(app);
    assert.equal((await send(server)).status, status);
    assert.deepEqual(
      server.records.map((record) => [record.status, record.reason]),
      [[status, reason]],
    );
    const metric = await scrape(server);
    assert.equal(metric("plumbline:request_failures_total", `reason="${reason}",status="${status}"`), 1);
    assert.equal(metric("http_requests_total", 'status="4xx"'), 1);
    assert.doesNotMatch(JSON.stringify(server.records) + (await metricsOf(server)), /secret/);
  });
}

test("docs/log.md explains every reason", () => {
  const page = readFileSync(new URL("../../../docs/log.md", import.meta.url), "utf8");
  assert.deepEqual(
    REASONS.filter((reason) => !page.includes(`\`${reason}\``)),
    [],
  );
});

test("a stream that breaks counts as a 5xx, a client that leaves as no error, and a probe not at all", async () => {
  const server = logged({}, (job) => (job.maxTokens === 7 ? [97, new Error("Down")] : [97, 97, 97, END]));
  const answer = await (await post(server, CHAT, { messages })).arrayBuffer();
  const first = await scrape(server);
  assert.deepEqual(
    [first("http_request_size_bytes_sum"), first("http_response_size_bytes_sum")],
    [JSON.stringify({ messages }).length, answer.byteLength],
  );
  await postStream(server, CHAT, { messages, max_tokens: 7 });
  await (await post(server, CHAT, { messages, stream: true })).body.cancel();
  server.engine.healthy = false;
  await server.fetch("/health");
  assert.deepEqual(
    server.records.map(({ reason }) => reason),
    [undefined, "internal_error", "client_left", "engine_unavailable"],
  );
  const metric = await scrape(server);
  const counted = (status) => metric("http_requests_total", `{handler="${CHAT}",method="POST",status="${status}"}`);
  assert.deepEqual([counted("2xx"), counted("5xx"), metric("http_request_duration_seconds_count")], [2, 1, 3]);
  assert.equal(metric("plumbline:request_failures_total"), 3);
});

test("no path or method that a client makes up becomes a label", async () => {
  const server = fakeServer();
  const request = fc.tuple(fc.constantFrom("/", "/v1/models/", "/v1/responses/"), fc.webPath(), fc.boolean());
  for (const [start, path, isGet] of fc.sample(request, { seed: 1, numRuns: 200 })) {
    await server.fetch(`${start}made-up${path}`, { method: isGet ? "GET" : "PROPFIND" });
  }
  const text = await metricsOf(server);
  const valuesOf = (label) => [...new Set(text.match(new RegExp(`(?<=${label}=")[^"]*`, "g")))].sort();
  assert.deepEqual(valuesOf("method"), ["GET", "OTHER"]);
  assert.deepEqual(
    valuesOf("handler").map((handler) => handler.replace(/\{\w+\}/, "*")),
    ["/v1/models/*", "/v1/responses/*", "none"],
  );
});

test("the log has a key's name, and /metrics has it only on request", async () => {
  for (const countsByKey of [false, true]) {
    const keys = new KeyRing([{ spellings: ["sk-1"], name: 'A "b"' }, "sk-2"]);
    const models = [{ ...fakeServer("Fine.", { cachedTokens: 3 }).model, names: ["first", "alias"] }];
    const server = logged({ keys, countsByKey, models });
    for (const [key, body] of [
      ["sk-1", { messages }],
      ["sk-1", { messages, model: "alias", stream: true }],
      ["sk-2", { messages, max_tokens: 1 }],
      ["sk-2", {}],
    ]) {
      await (await post(server, CHAT, body, { headers: { "x-api-key": key } })).text();
    }
    assert.deepEqual(
      server.records.map(({ key }) => key),
      ['A "b"', 'A "b"', "unnamed", "unnamed"],
    );
    const text = await metricsOf(server);
    assert.doesNotMatch(text + JSON.stringify(server.records), /sk-/);
    assert.equal(text.includes("key="), countsByKey);
    if (!countsByKey) continue;
    const metric = await scrape(server);
    for (const name of ["prompt_tokens_total", "prompt_tokens_cached_total", "generation_tokens_total"]) {
      assert.equal(metric(`plumbline:key_${name}`, 'model_name="first"'), metric(`vllm:${name}`));
    }
    assert.equal(metric("plumbline:key_generation_tokens_total", String.raw`key="A \"b\""`), 12);
  }
});

test("only a valid traceparent is logged", async () => {
  const [trace, parent] = ["1f".repeat(16), "2e".repeat(8)];
  const valid = `00-${trace}-${parent}-01`;
  const later = `cc-${trace}-${parent}-01`;
  const read = (traceparent) => traceparentOf(new Headers({ traceparent }));
  assert.deepEqual([valid, later, `${later}-more`].map(read), [valid, later, later]);
  const zeros = [`00-${"0".repeat(32)}-${parent}-01`, `00-${trace}-${"0".repeat(16)}-01`];
  const misspelt = [valid.toUpperCase(), `ff${valid.slice(2)}`, `${valid}-more`, `${later}x`, `${valid}, ${valid}`, ""];
  assert.deepEqual([...zeros, ...misspelt].filter(read), []);

  const server = logged();
  await post(server, CHAT, "{", { headers: { traceparent: valid } });
  await postJson(server, CHAT, { messages });
  assert.deepEqual(
    server.records.map(({ traceparent }) => traceparent),
    [valid, undefined],
  );
});

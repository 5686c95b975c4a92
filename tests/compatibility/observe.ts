// What a client can see of a server, in a form that does not depend on timing, and the comparison with a recording.

import assert from "node:assert/strict";
import { parseEvents } from "../support/wire.ts";

/** Only their types are compared. An error's wording and the prefix cache's hits are free to improve. */
const VARYING = new Set([
  ...["id", "call_id", "item_id", "request_id", "created", "created_at", "completed_at", "version", "message"],
  ...["cached_tokens", "cache_read_input_tokens", "input_tokens"],
]);

function fieldsOf(value, path = "") {
  if (typeof value !== "object" || value === null) return [`${path}: ${value === null ? "null" : typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, `${path}.${Array.isArray(value) ? "*" : key}`));
}

/** How tokens are grouped into events varies, so a stream is seen as the order of its event types, and their fields. */
function outlineOf(events) {
  const typeOf = (event) => event.type ?? event.object ?? event;
  const types = [...Map.groupBy(events, typeOf)];
  const fields = types.map(([type, alike]) => [
    type,
    Object.fromEntries(alike.flatMap((event) => fieldsOf(event)).map((field) => [field, true])),
  ]);
  return { order: types.map(([type]) => type), fields: Object.fromEntries(fields) };
}

/** Sends a request. `{response}` in it stands for the id of the last Response that `memory` has seen. */
export async function observe(server, request, memory = {}) {
  const { method, path, body, headers } = JSON.parse(JSON.stringify(request).replaceAll("{response}", memory.response));
  const response = await server.fetch(path, { method, headers, body: body && JSON.stringify(body) });
  const [type, text] = [response.headers.get("content-type").split(";")[0], await response.text()];
  const seen = { status: response.status, type };
  if (type === "text/event-stream") return { ...seen, stream: outlineOf(parseEvents(text)) };
  if (type !== "application/json") return seen;
  if (JSON.parse(text).object === "response") memory.response = JSON.parse(text).id;
  return { ...seen, body: JSON.parse(text.replaceAll(/resp_[0-9a-f]{24}/g, "resp_")) };
}

/** Every series of /metrics without its value, and each metric's type. */
export async function observeMetrics(server) {
  const lines = (await (await server.fetch("/metrics")).text()).trimEnd().split("\n");
  return lines
    .filter((line) => !line.startsWith("# HELP") && !/model_name="(embedder|reranker)"/.test(line))
    .map((line) => (line.startsWith("#") ? line : line.slice(0, line.lastIndexOf(" "))));
}

/** Asserts that `actual` has all that `recorded` has. It may have more fields. Fractions may differ by rounding. */
export function assertKeeps(actual, recorded, path = "") {
  if (typeof recorded === "object" && recorded !== null) {
    assert.ok(typeof actual === "object" && actual !== null, `${path} is ${actual}`);
    if (Array.isArray(recorded)) assert.equal(actual.length, recorded.length, `the length of ${path}`);
    for (const [key, item] of Object.entries(recorded)) {
      if (VARYING.has(key) && typeof item !== "object") assert.equal(typeof actual[key], typeof item, `${path}.${key}`);
      else assertKeeps(actual[key], item, `${path}.${key}`);
    }
  } else if (typeof recorded === "number") {
    const near = typeof actual === "number" && Math.abs(actual - recorded) < 0.01;
    assert.ok(near, `${path} is ${actual}, and was ${recorded}`);
  } else {
    assert.equal(actual, recorded, `${path} is ${JSON.stringify(actual)}, and was ${JSON.stringify(recorded)}`);
  }
}

/** What a `serve` command line gives: the kind of address, and over plain HTTP each model's name and context length. */
export async function observeStart(stage, words) {
  if (words.includes("--ssl-certfile")) stage.writeCertificate();
  const server = await stage.serve(words);
  try {
    const scheme = server.url.split(":")[0];
    if (scheme !== "http") return { scheme };
    const open = (await server.fetch("/v1/models")).status === 200;
    const { data } = await (await server.fetch("/v1/models", { headers: { "x-api-key": "second-key" } })).json();
    return { scheme, open, models: data.map(({ id, max_model_len }) => [stage.mask(id), max_model_len]) };
  } finally {
    await server.stop();
  }
}

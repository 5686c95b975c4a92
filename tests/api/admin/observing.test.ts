// Metrics, the request log and the queue limit, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Traffic } from "../../../api/http/traffic.ts";
import { RequestMetrics } from "../../../engine/metrics/request-metrics.ts";
import { END } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { scrape } from "../../support/metrics.ts";
import { CHAT, post, postJson, postStream, until, user } from "../../support/wire.ts";

const messages = [user("A secret")];
const never = new Promise(() => {});
const load = async (server) => (await (await server.fetch("/load")).json()).server_load;

function logged(says, app = {}) {
  const records = [];
  const log = { request: (record) => records.push(record), fault: () => {} };
  return { ...fakeServer(says, { app: { ...app, log }, cachedTokens: 3 }), records };
}

test("token counters agree with usage, and each sequence ends once", async () => {
  const server = logged("Fine.");
  const { usage } = await postJson(server, CHAT, { messages });
  await postStream(server, CHAT, { messages, max_tokens: 2 });
  await postJson(server, CHAT, { messages, stop: "n" });
  const metric = await scrape(server);
  assert.equal(metric("vllm:prompt_tokens_total", 'model_name="test"'), 3 * usage.prompt_tokens);
  assert.equal(metric("vllm:prompt_tokens_cached_total"), 9);
  assert.equal(metric("vllm:generation_tokens_total"), 6 + 2 + 3);
  const ended = (reason) => metric("vllm:request_success_total", `finished_reason="${reason}"`);
  assert.deepEqual(["stop", "length", "abort", "error"].map(ended), [2, 1, 0, 0]);
  const buckets = ["1.0", "2.0", "5.0", "+Inf"].map((le) =>
    metric("vllm:request_generation_tokens_bucket", `le="${le}"`),
  );
  assert.deepEqual(buckets, [0, 1, 2, 3]);
  assert.equal(metric("vllm:inter_token_latency_seconds_count"), 5 + 1 + 2);
});

test("latencies split a request into queue, prefill and decode", () => {
  let now = 1000;
  const metrics = new RequestMetrics(100, () => now);
  const stopwatch = metrics.watch({ outputTokens: 5 }, 10, 500);
  now = 4000;
  stopwatch.firstToken({ queuedMs: 2000 });
  now = 8000;
  stopwatch.finish("stop");
  stopwatch.finish("abort");
  const sums = Object.fromEntries(Object.entries(metrics.seconds).map(([name, { sum }]) => [name, sum]));
  assert.deepEqual(sums, {
    firstToken: 3.5,
    betweenTokens: 4,
    meanPerToken: 1,
    whole: 7.5,
    queue: 2,
    prefill: 1,
    decode: 4,
    inference: 5,
  });
  assert.deepEqual(metrics.outcomes, { stop: 1, length: 0, abort: 0, error: 0 });
});

test("a model's name stays a label", async () => {
  const server = fakeServer("", { app: { models: [{ ...fakeServer().model, names: ['a"\\\n} 1'] }] } });
  assert.equal((await scrape(server))("plumbline:engine_up", String.raw`model_name="a\"\\\n} 1"`), 1);
});

test("a full queue is a 503 with Retry-After, and a client that leaves makes room", async () => {
  const server = logged([97, never], { traffic: new Traffic(2) });
  const leaving = new AbortController();
  const held = [true, false].map((stream) => post(server, CHAT, { messages, stream }, { signal: leaving.signal }));
  await until(async () => (await scrape(server))("vllm:generation_tokens_total") === 2);
  assert.equal(await load(server), 2);
  const refused = await post(server, "/v1/messages", { messages, max_tokens: 1 });
  assert.deepEqual([refused.status, refused.headers.get("retry-after")], [503, "1"]);
  assert.equal((await refused.json()).error.type, "overloaded_error");
  assert.equal((await server.fetch("/health")).status, 200);

  leaving.abort();
  await Promise.all(held);
  await postJson(server, CHAT, "{", 400);
  await postJson(server, CHAT, { messages, max_tokens: 1 });
  assert.equal(await load(server), 0);
  const metric = await scrape(server);
  assert.deepEqual([metric("vllm:admission_rejections_total"), metric("vllm:request_success_total", "abort")], [1, 2]);
  assert.deepEqual(
    server.records.map(({ status }) => status),
    [503, 499, 499, 400, 200],
  );
});

test("a request is one record, with its id and its counts and none of its text", async () => {
  const server = logged((job) => (job.maxTokens === 7 ? [97, new Error("Down")] : [97, END]));
  const response = await post(
    server,
    `${CHAT}?key=secret`,
    { messages, stream: true },
    { headers: { "x-request-id": "mine" } },
  );
  await response.text();
  await postStream(server, CHAT, { messages, max_tokens: 7 });
  const refusal = await post(server, CHAT, { messages, temperature: "secret" }, { headers: { "x-request-id": "a b" } });
  await server.fetch("/health");

  const [first, broken, refused, ...others] = server.records;
  assert.equal(response.headers.get("x-request-id"), "mine");
  assert.deepEqual(
    JSON.parse(JSON.stringify({ ...first, duration_ms: 0, first_token_ms: Math.sign(first.first_token_ms + 1) })),
    {
      request_id: "mine",
      method: "POST",
      path: CHAT,
      status: 200,
      duration_ms: 0,
      model: "test",
      prompt_tokens: 27,
      cached_tokens: 3,
      output_tokens: 2,
      new_tokens: 24,
      queue_ms: 0,
      first_token_ms: 1,
    },
  );
  assert.deepEqual([broken.status, refused.status, refused.error, others], [500, 400, "temperature", []]);
  assert.match(refused.request_id, /^req_\w{24}$/);
  assert.equal(refusal.headers.get("x-request-id"), refused.request_id);
  assert.doesNotMatch(JSON.stringify(server.records), /secret/);
});

test("a body that is read in slices arrives whole, and is held to the same limits", async () => {
  const server = fakeServer();
  for (const padding of ["", "x", "xx"]) {
    const text = padding + '日"\\'.repeat(200_000);
    await postJson(server, CHAT, { messages, chat_template_kwargs: { text } });
    assert.ok(server.requests.at(-1).templateArguments.text === text);
  }
  const { error } = await postJson(server, CHAT, " ".repeat(2_000_000) + "[".repeat(200), 400);
  assert.match(error.message, /nests deeper/);
});

test("a prompt's choices count once for n and the longest reply, and each for the rest", async () => {
  const server = logged((job) => "a".repeat(3 + job.choice));
  const { usage } = await postJson(server, CHAT, { messages, n: 3, max_tokens: 50 });
  await postJson(server, "/v1/completions", { prompt: ["abcd", "abcde"], n: 2, max_tokens: 10 });
  const metric = await scrape(server);
  const totals = (name) => [metric(`vllm:${name}_count`), metric(`vllm:${name}_sum`)];
  assert.deepEqual(totals("request_params_n"), [3, 3 + 2 + 2]);
  assert.deepEqual(totals("request_max_num_generation_tokens"), [3, 6 + 5 + 5]);
  assert.deepEqual(totals("request_params_max_tokens"), [7, 3 * 50 + 4 * 10]);
  const computed = 3 * usage.prompt_tokens + 2 * (4 + 5) - 7 * 3;
  assert.deepEqual(totals("request_prefill_kv_computed_tokens"), [7, computed]);
  const from = (source) => metric("vllm:prompt_tokens_by_source_total", `source="${source}"`);
  assert.deepEqual([from("local_compute"), from("local_cache_hit")], [computed, 7 * 3]);
  const rendered = (type) => metric("vllm:request_render_duration_seconds_count", `request_type="${type}"`);
  assert.deepEqual([rendered("chat"), rendered("completion")], [1, 1]);
});

test("each scrape has the models that are served at that moment", async () => {
  const { model } = fakeServer();
  const models = [model];
  const server = fakeServer("", { app: { models } });
  const loaded = async () => (await (await server.fetch("/metrics")).text()).match(/(?<=^plumbline:model_loaded).*/gm);
  models.push({ ...model, names: ["added"], idle: true });
  assert.deepEqual(await loaded(), ['{engine="0",model_name="test"} 1', '{engine="0",model_name="added"} 0']);
  models.length = 0;
  assert.equal(await loaded(), null);
});

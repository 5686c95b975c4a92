// A real server under one client's load: another's chat, priorities, and the threads that grammars take.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { tinyModels } from "../support/in-process.ts";
import { scrape } from "../support/metrics.ts";
import { ENDLESS } from "../support/scripted-model.ts";
import { SLOW, startScripted, startServer } from "../support/server.ts";
import { CHAT, COMPLETIONS, post, until, user } from "../support/wire.ts";

const tiny = tinyModels();
const messages = [user("Hi")];
const endless = { messages, ignore_eos: true, max_tokens: 8000 };

/** Its requests are cancelled, and the server stopped, when the test ends. */
function clientOf(context, server) {
  const leaving = new AbortController();
  context.after(() => {
    leaving.abort();
    return server.stop();
  });
  const send = (body, headers) =>
    post(server, body.prompt ? COMPLETIONS : CHAT, body, { signal: leaving.signal, headers }).catch(() => {});
  const metric = async (name) => (await scrape(server))(`vllm:${name}`);
  const inEngine = (count) =>
    until(
      async () =>
        (await metric("num_requests_running")) > 0 &&
        (await metric("num_requests_running")) + (await metric("num_requests_waiting")) >= count,
    );
  return { send, metric, inEngine };
}

const keys = ["--api-key", "greedy", "other"];
const scripted = (flags) => startScripted({ endless: ENDLESS }, flags);
for (const [name, start, load, sequences] of [
  ["2,048 prompts", () => scripted(keys), { prompt: Array(2048).fill("a"), ignore_eos: true, max_tokens: 8000 }, 2048],
  ["a hybrid's every slot", async () => startServer(await tiny("qwen3.6"), keys), { ...endless, n: 8 }, 8],
]) {
  test(`beside ${name}, a short chat ends before any of the load`, SLOW, async (context) => {
    const { send, metric, inEngine } = clientOf(context, await start());
    send(load, { "x-api-key": "greedy" });
    await inEngine(sequences);
    for (const key of ["other", "greedy"]) {
      assert.equal((await send({ messages, ignore_eos: true, max_tokens: 4 }, { "x-api-key": key })).status, 200);
    }
    assert.equal(await metric("request_success_total"), 2);
  });
}

test("under the priority policy, the queue runs lower values first", SLOW, async (context) => {
  const server = await scripted(["--scheduling-policy", "priority", "--max-num-seqs", "1"]);
  const { send, metric, inEngine } = clientOf(context, server);
  const blocker = new AbortController();
  post(
    server,
    COMPLETIONS,
    { prompt: Array(99).fill("a"), max_tokens: 8000, priority: -9 },
    { signal: blocker.signal },
  ).catch(() => {});
  await inEngine(99);
  const order = [];
  const answers = [[5], [1], [9, { "x-vllm-priority": "-1" }], [3]].map(([priority, headers]) =>
    send({ messages, max_tokens: 200, priority }, headers).then(() => order.push(priority)),
  );
  await until(async () => (await metric("num_requests_waiting")) + (await metric("request_success_total")) >= 102);
  blocker.abort();
  await Promise.all(answers);
  assert.deepEqual(order, [9, 1, 3, 5]);
});

test("queued grammars hold no threads", SLOW, async (context) => {
  const server = await scripted(["--max-num-seqs", "2"]);
  const { send, inEngine } = clientOf(context, server);
  for (let n = 0; n < 100; n++) send({ ...endless, structured_outputs: { regex: `${n}~+` } });
  await inEngine(90);
  const engine = Number(readFileSync(`/proc/${server.pid}/task/${server.pid}/children`, "utf8"));
  const threads = Number(/Threads:\s*(\d+)/.exec(readFileSync(`/proc/${engine}/status`, "utf8"))[1]);
  assert.ok(threads < 50, `${threads} threads`);
});

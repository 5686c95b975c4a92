// Two replicas behind vllm-router.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { describe, test } from "node:test";
import OpenAI from "openai";
import { scrape } from "../support/metrics.ts";
import { needsPython, python } from "../support/needs.ts";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { call } from "../support/template.ts";
import { tool, until, user } from "../support/wire.ts";

const scripts = { look: call("look", { path: "a.txt" }), afterTool: "It says hello." };
const tools = [tool("look", { path: { type: "string" } })];

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** The circuit breaker must open within the router's five tries, or it sends them all to a dead replica. */
async function startRouter(replicas) {
  const [port, metricsPort] = [await freePort(), await freePort()];
  const flags = `--host 127.0.0.1 --port ${port} --prometheus-host 127.0.0.1 --prometheus-port ${metricsPort}
    --policy cache_aware --cb-failure-threshold 2 --worker-startup-check-interval 1 --log-level error
    --worker-urls ${replicas.map(({ url }) => url).join(" ")}`;
  const options = { env: {}, stdio: ["ignore", "ignore", "inherit"] };
  const router = spawn(python, ["-m", "vllm_router.launch_router", ...flags.split(/\s+/)], options);
  const exited = once(router, "exit");
  const url = `http://127.0.0.1:${port}`;
  await until(async () => {
    assert.equal(router.exitCode, null, "vllm-router stopped. Is tests/requirements.txt installed?");
    return (await fetch(`${url}/health`).catch(() => undefined))?.ok;
  });
  return { url, stop: () => router.kill("SIGKILL") && exited };
}

describe("two replicas behind vllm-router", { skip: needsPython() }, () => {
  const replicas = [0, 1].map(() => suiteServer(() => startScripted(scripts, ["--enable-prompt-tokens-details"])));
  const router = suiteServer(() => startRouter(replicas));

  /** A call and then an answer, streamed or not. Gives the usage of both turns. */
  async function toolLoop(topic, streams) {
    const { completions } = new OpenAI({ baseURL: `${router.url}/v1`, apiKey: "none", maxRetries: 0 }).chat;
    const messages = [user(`${topic} `.repeat(100))];
    const turn = () =>
      streams
        ? completions
            .stream({ model: "test", messages, tools, stream_options: { include_usage: true } })
            .finalChatCompletion()
        : completions.create({ model: "test", messages, tools });
    const first = await turn();
    const { tool_calls: calls } = first.choices[0].message;
    assert.deepEqual(JSON.parse(calls[0].function.arguments), { path: "a.txt" });
    messages.push(
      { role: "assistant", tool_calls: calls },
      { role: "tool", tool_call_id: calls[0].id, content: "hello" },
    );
    const second = await turn();
    assert.equal(second.choices[0].message.content, scripts.afterTool);
    return [first.usage, second.usage];
  }

  const topics = [..."abcdefghijkl"].map((letter) => letter.repeat(9));

  test("tool loops work, both replicas are used, and a conversation keeps its cache", SLOW, async () => {
    for (const [first, second] of await Promise.all(topics.map((topic, index) => toolLoop(topic, index % 2)))) {
      assert.ok(second.prompt_tokens_details.cached_tokens >= first.prompt_tokens, JSON.stringify(second));
    }
    for (const replica of replicas) assert.ok((await scrape(replica))("vllm:request_success_total") > 0);
  });

  test("losing a replica fails no new request", SLOW, async () => {
    process.kill(replicas[0].pid, "SIGKILL");
    await replicas[0].exited;
    for (const [index, topic] of topics.entries()) await toolLoop(topic, index % 2);
  });
});

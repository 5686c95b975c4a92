// The server and the assertions that every client's tool loop shares.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../api/http/listen.ts";
import { END, markerId, tokensOf } from "../support/byte-vocabulary.ts";
import { fakeServer } from "../support/fake-server.ts";
import { skipUnless } from "../support/needs.ts";
import { startScripted } from "../support/server.ts";
import { call, thought } from "../support/template.ts";

export const needsClients = () =>
  skipUnless(existsSync(new URL("node_modules", import.meta.url)), "the clients: run npm ci in tests/clients");

// No client may report anywhere but to the test's server.
Object.assign(process.env, {
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
});

export const QUESTION = "What is the weather in Zürich?";
export const ANSWER = "It is sunny in Zürich.";
export const THOUGHT = "I should look it up.";
export const WEATHER = { name: "weather", description: "The weather in a city" };
export const PARAMETERS = {
  type: "object",
  properties: { city: { type: "string" } },
  required: ["city"],
  additionalProperties: false,
};

/** The model thinks and calls the tool. It gives the answer only once a tool result is in its prompt. */
const SCRIPTS = {
  calls: thought(THOUGHT) + call("weather", { city: "Zürich" }),
  afterTool: thought("Tell them.") + ANSWER,
};

export const startWeatherModel = () => startScripted(SCRIPTS);

/** The same model, pausing before its first token and every few after, so that heartbeats fall everywhere. */
export async function startHaltingWeatherModel() {
  const script = (job) => {
    const text = job.prompt.includes(markerId("<tool_response>")) ? SCRIPTS.afterTool : SCRIPTS.calls;
    return [...tokensOf(text), END].flatMap((token, index) => (index % 8 ? [token] : [sleep(10 + index), token]));
  };
  const { app } = fakeServer(script, { groups: [8], app: { heartbeatMs: 1 } });
  const { url, close } = await listen(app, { host: "127.0.0.1", port: 0 });
  return { url, stop: close };
}

/** Gives `loop` a tool to run, and asserts that it ran it once and then returned the model's answer. */
export async function assertToolLoop(loop) {
  const calls = [];
  const answer = await loop((input) => {
    calls.push({ city: input.city });
    return "sunny";
  });
  assert.deepEqual({ calls, answer }, { calls: [{ city: "Zürich" }], answer: ANSWER });
}

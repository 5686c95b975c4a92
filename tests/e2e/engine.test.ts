// The engine behind a real server: crashes, restarts and prefix caching over a conversation.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { tinyModels } from "../support/in-process.ts";
import { engineOf, startServer } from "../support/server.ts";
import { CHAT, COMPLETIONS, parseEvents, post, postJson, until, user } from "../support/wire.ts";

const SLOW = { timeout: 180_000 };
const tiny = tinyModels();
/** Rounding is small enough here for a random model to give the same tokens every time. */
const exact = ["--device", "cpu", "--kv-cache-dtype", "f32"];

async function serve(context, architecture, flags) {
  const server = await startServer(await tiny(architecture), ["--enable-prompt-tokens-details", ...flags]);
  context.after(() => server.stop());
  return server;
}

const cachedOf = ({ usage }) => usage.prompt_tokens_details.cached_tokens;

for (const signal of ["SIGKILL", "SIGSTOP"]) {
  test(`after a ${signal} of the engine, a stream carries on with its seed and its grammar`, SLOW, async (context) => {
    const server = await serve(context, "qwen3", exact);
    const body = {
      prompt: "Go",
      seed: 7,
      temperature: 2,
      max_tokens: 1500,
      guided_regex: "([a-z]{3}, )+",
      ignore_eos: true,
    };
    const { choices } = await postJson(server, COMPLETIONS, body);
    const first = engineOf(server);
    let received = "";
    for await (const text of (await post(server, COMPLETIONS, { ...body, stream: true })).body.pipeThrough(
      new TextDecoderStream(),
    )) {
      if (!received.includes(", ") && (received + text).includes(", ")) process.kill(first, signal);
      received += text;
    }
    const events = parseEvents(received).filter((event) => event.choices);
    assert.equal(events.map((event) => event.choices[0].text).join(""), choices[0].text);
    assert.notEqual(engineOf(server), first);
    assert.equal((await server.fetch("/health")).status, 200);
  });
}

test("the engine ends when its server is killed", SLOW, async (context) => {
  const server = await serve(context, "qwen3", exact);
  const engine = engineOf(server);
  process.kill(server.pid, "SIGKILL");
  const state = () => readFileSync(`/proc/${engine}/stat`, "utf8").split(") ")[1][0];
  const ended = () =>
    Promise.try(state).then(
      (letter) => letter === "Z",
      () => true,
    );
  await until(ended);
  assert.ok(await ended());
});

test("cache salts keep prefixes apart, and change no answer", SLOW, async (context) => {
  const server = await serve(context, "qwen3", exact);
  const replies = [];
  for (const cache_salt of ["a", "b", undefined, "a", undefined]) {
    replies.push(await postJson(server, COMPLETIONS, { prompt: "word ".repeat(20), temperature: 0, cache_salt }));
  }
  assert.deepEqual(replies.map(cachedOf), [0, 0, 0, 99, 99]);
  assert.equal(new Set(replies.map(({ choices }) => choices[0].text)).size, 1);
});

test("--no-enable-prefix-caching reuses nothing", SLOW, async (context) => {
  const server = await serve(context, "qwen3", [...exact, "--no-enable-prefix-caching"]);
  const ask = async () => cachedOf(await postJson(server, COMPLETIONS, { prompt: "word ".repeat(20) }));
  assert.deepEqual([await ask(), await ask()], [0, 0]);
});

for (const architecture of ["qwen3", "qwen3.6", "gpt-oss"]) {
  test(
    `${architecture}: each of ten turns computes only its new tokens, though thoughts are dropped`,
    SLOW,
    async (context) => {
      const server = await serve(context, architecture, exact);
      const system = { role: "system", content: "You are an agent. ".repeat(10) };
      const conversations = [[system], [system]];
      const lengths = [];
      const opener = "assistant\n".length + 1;
      for (let turn = 0; turn < 10; turn++) {
        for (const [index, messages] of conversations.entries()) {
          messages.push(user(`${index}: step ${turn} of a task that takes a while to describe`));
          const reply = await postJson(server, CHAT, { messages, temperature: 0, max_tokens: 40 });
          // The history has something other than what the model wrote, as when a template drops a thought.
          messages.push({ role: "assistant", content: "Done." });
          const reusable = turn > 0 ? lengths[index] - opener : index * system.content.length;
          assert.ok(cachedOf(reply) >= reusable, `turn ${turn} reused ${cachedOf(reply)} tokens, not ${reusable}`);
          lengths[index] = reply.usage.prompt_tokens;
        }
      }
    },
  );
}

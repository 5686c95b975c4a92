// SSE streams (failures, framing, slow readers and heartbeats), and the errors of listening.

import assert from "node:assert/strict";
import { connect } from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../../../api/http/listen.ts";
import { END, tokensOf } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { CHAT, foldChat, parseEvents, post, postJson, postStream, until, user } from "../../support/wire.ts";

const messages = [user("Hi")];
const never = new Promise(() => {});

/** Runs `body` with the app behind a real socket. */
async function overHttp(server, body) {
  const listener = await listen(server.app, { host: "127.0.0.1", port: 0 });
  try {
    await body({ port: Number(new URL(listener.url).port), fetch: (path, init) => fetch(listener.url + path, init) });
  } finally {
    await listener.close();
  }
}

test("a failure is a 500, or after the 200 an error event with no finish_reason", async () => {
  const server = fakeServer((job) => (job.choice === 0 ? [97, new Error("The engine crashed.")] : [98, never]));
  const error = { message: "The engine crashed.", type: "server_error", param: null, code: null };
  assert.deepEqual(await postJson(server, CHAT, { messages, n: 2 }, 500), { error });
  const events = await postStream(server, CHAT, { messages, n: 2 });
  assert.deepEqual(events.slice(-2), [{ error }, "[DONE]"]);
  assert.ok(events.slice(0, -2).every((chunk) => chunk.choices[0].finish_reason === null));
  assert.ok(
    server.engine.sequences.every(({ over }) => over),
    "the other choice is cancelled",
  );
});

test("the model's text cannot end a line or a stream, even for a careless reader", async () => {
  const says = "\\[DONE]\u2028\u0085\r\n\ndata: [DONE]";
  const text = await (await post(fakeServer(says, { groups: [100] }), CHAT, { messages, stream: true })).text();
  assert.equal(text.match(/\[DONE\]|[\u2028\u0085\r]/g).length, 1);
  assert.equal(foldChat(parseEvents(text)).choices[0].message.content, says);
});

test("a step is one write", async () => {
  const response = await post(fakeServer("abcdefgh", { groups: [4] }), CHAT, { messages, stream: true });
  const writes = await Array.fromAsync(response.body, (bytes) => parseEvents(new TextDecoder().decode(bytes)).length);
  assert.deepEqual(writes, [2, 1, 1, 1]);
});

for (const [name, stream, script] of [
  ["a body that is waiting", false, [never]],
  ["a stream that is waiting", true, [never]],
  ["a stream under way", true, [97, 98, never]],
]) {
  test(`a disconnect cancels ${name}`, { timeout: 20_000 }, async () => {
    const server = fakeServer(script);
    await overHttp(server, async (remote) => {
      const leaving = new AbortController();
      const reading = post(remote, CHAT, { messages, stream, n: 2 }, { signal: leaving.signal }).then((reply) =>
        reply.text(),
      );
      const { sequences } = server.engine;
      await until(() => sequences.length === 2 && sequences[1].read === script.length - 1);
      leaving.abort();
      await assert.rejects(reading);
      await until(() => sequences.every(({ over }) => over));
    });
  });
}

test("a client that stops reading stops its sequence, and loses nothing", { timeout: 60_000 }, async () => {
  const steps = 4000;
  const script = [...Array(steps).fill(265), END];
  const server = fakeServer(script, { words: ["x".repeat(16_000)] });
  await overHttp(server, async ({ port }) => {
    const body = JSON.stringify({ messages, stream: true });
    const socket = connect(port, "127.0.0.1").pause();
    socket.write(
      `POST ${CHAT} HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    await until(() => server.engine.sequences[0]?.read > 0);
    const [sequence] = server.engine.sequences;
    for (let seen = 0; seen !== sequence.read; await sleep(200)) seen = sequence.read;
    assert.ok(sequence.read < steps / 2, `${sequence.read} steps were buffered`);
    let bytes = 0;
    for await (const chunk of socket) {
      bytes += chunk.length;
      if (chunk.includes("[DONE]")) break;
    }
    assert.ok(bytes > steps * 16_000);
  });
});

test("a quiet stream gets data heartbeats, with the role first", {
  timeout: 60_000,
}, async () => {
  const gate = Promise.withResolvers();
  await overHttp(fakeServer([gate.promise, ...tokensOf("Hi"), END], { app: { heartbeatMs: 5 } }), async (remote) => {
    let text = "";
    for await (const piece of (await post(remote, CHAT, { messages, stream: true })).body.pipeThrough(
      new TextDecoderStream(),
    )) {
      text += piece;
      if (text.includes('"delta":{}')) gate.resolve();
    }
    assert.equal(foldChat(parseEvents(text)).choices[0].message.content, "Hi");
  });
});

test("a busy port or a foreign address is a setup error that says what to do", async () => {
  const { app } = fakeServer();
  await overHttp({ app }, ({ port }) => assert.rejects(listen(app, { host: "127.0.0.1", port }), /in use.*--port/));
  await assert.rejects(listen(app, { host: "not a host", port: 0 }), /Cannot listen on not a host.*--host/);
});

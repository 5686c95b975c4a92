// Clients that stall, leave, or send all of a refused body before they read, over real sockets.

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { test } from "node:test";
import { boundsFor } from "../../../api/http/bounds.ts";
import { listen } from "../../../api/http/listen.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { SLOW } from "../../support/server.ts";
import { CHAT, until, user } from "../../support/wire.ts";

const messages = [user("Hi")];

async function serving(context, says, { words, ...app } = {}) {
  const records = [];
  const log = { request: (record) => records.push(record), fault: assert.fail };
  const server = fakeServer(says, { words, app: { bounds: boundsFor({ stallSeconds: 0.2 }), log, ...app } });
  const listener = await listen(server.app, { host: "127.0.0.1", port: 0 });
  const sockets = [];
  context.after(() => {
    for (const socket of sockets) socket.destroy();
    return listener.close();
  });
  function send(body, { path = CHAT, length = body.length, headers = "" } = {}) {
    const socket = connect(Number(new URL(listener.url).port), "127.0.0.1").pause();
    sockets.push(socket);
    const written = new Promise((resolve, reject) => {
      socket.on("error", reject);
      socket.write(`POST ${path} HTTP/1.1\r\nHost: a\r\n${headers}Content-Length: ${length}\r\n\r\n${body}`, resolve);
    });
    return { socket, written };
  }
  const load = async () => (await (await server.fetch("/load")).json()).server_load;
  return { ...server, records, send, load };
}

const firstWords = async (socket) => String((await once(socket.resume(), "data"))[0]);

for (const length of [100, 5_000_000]) {
  test(`an upload of ${length} bytes that stalls gets a 408, and gives up its place`, SLOW, async (context) => {
    const { send, load } = await serving(context, "Hi");
    assert.match(await firstWords(send("{", { length }).socket), /^HTTP\/1.1 408/);
    assert.equal(await load(), 0);
  });
}

for (const [name, path, body] of [
  ["stream", CHAT, { messages, stream: true }],
  ["large body", "/detokenize", { tokens: Array(4000).fill(265) }],
]) {
  test(`a ${name} that is not read is ended, and frees its work`, SLOW, async (context) => {
    const { send, load, records, engine } = await serving(context, Array(4000).fill(265), {
      words: ["x".repeat(16_000)],
    });
    send(JSON.stringify(body), { path });
    await until(() => records.length > 0);
    assert.deepEqual([records[0].status, records[0].error, await load()], [408, "client_stalled", 0]);
    assert.ok(engine.sequences.every(({ over }) => over));
  });
}

test("a reply that takes longer than the stall timeout is not a stall", SLOW, async (context) => {
  const slow = new Promise((resolve) => setTimeout(resolve, 500));
  const { send, records } = await serving(context, [slow, 97], { heartbeatMs: 50 });
  for (const stream of [true, false]) send(JSON.stringify({ messages, stream })).socket.resume();
  await until(() => records.length === 2);
  assert.deepEqual(
    records.map(({ status }) => status),
    [200, 200],
  );
});

test("every client that disconnects frees its work", SLOW, async (context) => {
  const { send, engine, load } = await serving(context, [97, new Promise(() => {})]);
  const sent = Array.from({ length: 12 }, (_, n) => send(JSON.stringify({ messages, stream: n % 4 === 0 })));
  await until(() => engine.sequences.length === 12);
  for (const { socket } of sent) socket.destroy();
  await until(async () => (await load()) === 0);
  assert.ok(engine.sequences.every(({ over }) => over));
});

for (const [status, keys] of [
  [413, []],
  [401, ["secret"]],
]) {
  test(`a ${status} reaches a client that sends all first, with Connection: close`, SLOW, async (context) => {
    const { send } = await serving(context, "Hi", { keys });
    const { socket, written } = send("x".repeat(34_000_000), { headers: "Connection: close\r\n" });
    await written;
    assert.match(await firstWords(socket), new RegExp(`^HTTP/1.1 ${status}`));
  });
}

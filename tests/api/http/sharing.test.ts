// How clients share the queue, the memory for requests and the room for large bodies.

import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { boundsFor } from "../../../api/http/bounds.ts";
import { jsonPieces, LongList } from "../../../api/http/json-response.ts";
import { Traffic } from "../../../api/http/traffic.ts";
import { UploadGate } from "../../../api/http/upload-gate.ts";
import { END } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { CHAT, COMPLETIONS, parseEvents, postJson, until, user } from "../../support/wire.ts";

const MIB = 2 ** 20;
const messages = [user("Hi")];
const never = new Promise(() => {});

/** A server whose requests come from addresses, and all leave at the end of the test. */
function shared(context, says, { bounds, ...app } = {}) {
  const server = fakeServer(says, { app: { bounds: { ...boundsFor({}, 2048 * MIB), ...bounds }, ...app } });
  const leaving = new AbortController();
  context.after(() => leaving.abort());
  const send = (address, body, { path = CHAT, headers } = {}) => {
    const sent = body instanceof ReadableStream ? body : JSON.stringify(body);
    const request = new Request(`http://localhost${path}`, {
      method: "POST",
      body: sent,
      headers,
      signal: leaving.signal,
    });
    return server.app(request, { address, close() {} });
  };
  return { ...server, send, load: async () => (await server.fetch("/load", { headers: { "x-api-key": "a" } })).json() };
}

const codeOf = async (answer) => [(await answer).status, (await (await answer).json()).error?.code];

test("a client may fill the queue, but then gives its newest places to others", async (context) => {
  const { send, engine, load } = shared(context, [never], { traffic: new Traffic(4) });
  const greedy = [false, false, false, true].map((stream) => send("a", { messages, stream }));
  await until(() => engine.sequences.length === 4);
  assert.deepEqual(await codeOf(send("a", { messages })), [503, "queue_full"]);

  send("b", { messages });
  assert.equal(parseEvents(await (await greedy[3]).text()).at(-2).error.code, "queue_full");
  send("b", { messages });
  assert.deepEqual(await codeOf(greedy[2]), [503, "queue_full"]);
  assert.deepEqual(await codeOf(send("b", { messages })), [503, "queue_full"]);
  await until(() => engine.sequences.length === 6);
  const running = engine.sequences.filter(({ over }) => !over).map(({ origin }) => origin.client);
  assert.deepEqual([running, (await load()).server_load], [[..."aabb"], 4]);
});

test("a client is its key if the server has keys, and otherwise its address", async (context) => {
  const clientsOf = async (keys) => {
    const { send, engine } = shared(context, "Hi", { keys });
    for (const [address, key] of ["1a", "2a", "1b"])
      await send(address, { messages }, { headers: { "x-api-key": key } });
    return engine.sequences.map(({ origin }) => origin.client);
  };
  const [first, second, third] = await clientsOf(["a", "b"]);
  assert.deepEqual([first === second, first === third, await clientsOf([])], [true, false, [..."121"]]);
});

test("priority comes from the header or the field, and without the policy any value passes", async (context) => {
  for (const [readsPriority, priority, header, due] of [
    [true, -2, undefined, -2],
    [true, "7", undefined, 7],
    [true, null, undefined, 0],
    [true, 5, "-1", -1],
    [true, 5, "soon", 5],
    [true, "high", undefined, 400],
    [true, 1.5, undefined, 400],
    [false, 5, "-1", 0],
    [false, { any: "thing" }, undefined, 0],
  ]) {
    const { send, engine } = shared(context, "Hi", { readsPriority });
    const { status } = await send("a", { messages, priority }, { headers: header && { "x-vllm-priority": header } });
    assert.equal(engine.sequences[0]?.origin.priority ?? status, due);
  }
});

test("a huge request is one in /load, and only some of its sequences are in the engine at once", async (context) => {
  const gate = Promise.withResolvers();
  const { send, engine, load } = shared(context, (job) => [gate.promise, job.prompt[0], END]);
  const prompt = Array.from({ length: 1024 }, (_, index) => [97 + (index % 26)]);
  const answer = send("a", { prompt, n: 2 }, { path: COMPLETIONS });
  await until(() => engine.sequences.length > 0);
  engine.stats.waiting = engine.sequences.length;
  assert.deepEqual([engine.sequences.length, await load()], [512, { server_load: 1, num_sequences: 2048 }]);
  gate.resolve();
  const { choices, usage } = await (await answer).json();
  assert.deepEqual(
    choices.map(({ text }) => text.charCodeAt(0)),
    prompt.flatMap(([token]) => [token, token]),
  );
  assert.deepEqual([usage.prompt_tokens, usage.completion_tokens], [1024, 4096]);
  assert.equal(new Set(engine.sequences.map(({ origin }) => origin.request)).size, 1);
});

test("when memory runs out, the client with most loses its largest request", async (context) => {
  const { send, engine } = shared(context, [never], { bounds: { requestBytes: MIB } });
  const padded = (length) => ({ messages, unknown: "x".repeat(length) });
  const greedy = [send("a", padded(150_000)), send("a", padded(200_000))];
  await until(() => engine.sequences.length === 2);
  send("b", padded(180_000));
  assert.deepEqual(await codeOf(greedy[1]), [503, "queue_full"]);
  await until(() => engine.sequences.length === 3);
  assert.deepEqual(
    engine.sequences.map(({ over }) => over),
    [false, true, false],
  );
});

test("a reply that is too large to keep is refused, and the same streams", async (context) => {
  const { send } = shared(context, "x".repeat(200), { bounds: { requestBytes: MIB } });
  const request = { messages, n: 3, max_tokens: 200, logprobs: true, top_logprobs: 10 };
  const refusal = await codeOf(send("a", request));
  const events = parseEvents(await (await send("a", { ...request, stream: true })).text());
  assert.deepEqual(
    [refusal, events.filter((event) => event.choices?.[0].finish_reason).length],
    [[400, "request_too_large"], 3],
  );
});

test("a large body waits unread for its client's last, while another client's is read", async (context) => {
  const { send } = shared(context, "Hi", { bounds: { uploadBytes: 5 * MIB } });
  const bytes = new TextEncoder().encode(JSON.stringify({ messages, unknown: "x".repeat(2 * MIB) }));
  const upload = (address, end) => {
    const state = { pulls: 0 };
    const parts = [bytes.subarray(0, 9), bytes.subarray(9)];
    const pull = async (controller) => {
      if (++state.pulls === 2) await end;
      if (parts.length > 0) controller.enqueue(parts.shift());
      else controller.close();
    };
    const body = new ReadableStream({ pull }, { highWaterMark: 0 });
    return Object.assign(state, { answer: send(address, body, { headers: { "content-length": bytes.length } }) });
  };
  const slow = Promise.withResolvers();
  const [first, second, other] = [upload("a", slow.promise), upload("a"), upload("b")];
  assert.deepEqual([(await other.answer).status, second.pulls], [200, 1]);
  slow.resolve();
  assert.deepEqual([(await first.answer).status, (await second.answer).status], [200, 200]);
});

test("the room for bodies is never exceeded, and every body that waits gets its turn", async () => {
  const claim = fc.record({
    client: fc.constantFrom(..."abc"),
    bytes: fc.integer({ min: 1, max: 32 }),
    leaves: fc.boolean(),
  });
  const property = fc.asyncProperty(fc.array(claim, { maxLength: 20 }), async (claims) => {
    const gate = new UploadGate(40);
    let held = 0;
    const turns = claims.map(async ({ client, bytes, leaves }) => {
      const leaving = new AbortController();
      const entering = gate.enter(client, bytes, leaving.signal);
      if (leaves) leaving.abort();
      const leave = await entering.catch(() => assert.ok(leaves));
      if (!leave) return;
      held += bytes;
      assert.ok(held <= 40);
      await setImmediate();
      held -= bytes;
      leave();
      leave();
    });
    await Promise.all(turns);
    await gate.enter("a", 40, new AbortController().signal);
  });
  await fc.assert(property, { seed: 1 });
});

test("a large answer is the same JSON, in pieces of bounded size", () => {
  const numbers = Array.from({ length: 100_000 }, (_, index) => index);
  const value = {
    gone: undefined,
    text: `a${'🙂"'.repeat(200_000)}`,
    rows: [1, { numbers }, undefined, [numbers], "z"],
  };
  const pieces = [...jsonPieces({ ...value, lazy: new LongList(() => numbers), none: new LongList(() => []) })];
  assert.deepEqual(JSON.parse(pieces.join("")), JSON.parse(JSON.stringify({ ...value, lazy: numbers, none: [] })));
  assert.ok(pieces.every((piece) => piece.length < 400_000));
});

test("the strings of many tokens are made as they are read", async () => {
  const server = fakeServer();
  const prompt = "aé".repeat(50_000);
  const response = await server.fetch("/tokenize", {
    method: "POST",
    body: JSON.stringify({ prompt, return_token_strs: true }),
  });
  const writes = await Array.fromAsync(response.body);
  const { count, tokens, token_strs: texts } = JSON.parse(Buffer.concat(writes).toString());
  assert.deepEqual([count, tokens.length, texts.length, texts.at(-3)], [150_000, 150_000, 150_000, "a"]);
  assert.ok(writes.length > 3);
});

test("echo with logprobs scores a prompt once for all its choices", async () => {
  const server = fakeServer("x");
  const { choices } = await postJson(server, COMPLETIONS, { prompt: ["abc", "de"], n: 3, echo: true, logprobs: 1 });
  assert.deepEqual(
    server.engine.sequences.map(({ job }) => Number(job.scoresPrompt)),
    [1, 0, 0, 1, 0, 0],
  );
  for (const [index, { logprobs }] of choices.entries())
    assert.deepEqual(logprobs, choices[index - (index % 3)].logprobs);
  assert.deepEqual(choices[5].logprobs.token_logprobs.slice(0, 2), [null, -0.125]);
});

test("too many prompts are refused with the limit", async () => {
  for (const prompt of ["a", [97]]) {
    const { error } = await postJson(fakeServer(), COMPLETIONS, { prompt: Array(2049).fill(prompt) }, 400);
    assert.equal(error.message, "prompt: Expected at most 2048 items.");
  }
});

test("an engine that cannot be started is a 503, and no fault of the request's", async (context) => {
  const log = { request() {}, fault: assert.fail };
  const answer = shared(context, [new Error("The engine cannot be started")], { log }).send("a", { messages });
  assert.deepEqual(
    [await codeOf(answer), (await answer).headers.get("retry-after")],
    [[503, "engine_unavailable"], "1"],
  );
});

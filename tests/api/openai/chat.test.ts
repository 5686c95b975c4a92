// Chat bodies and streams, over a fake engine that groups tokens in every way.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { END, MARKERS, markerId, tokensOf } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { call, thought } from "../../support/template.ts";
import { CHAT, chatBothWays, comparable, postJson, postStream, tool, user } from "../../support/wire.ts";

const tools = [tool("save", { text: { type: "string" } }), tool("ping")];
const word = (index) => 256 + MARKERS.length + index;

test("a plain body has exactly the required keys", async () => {
  const { id, created, ...body } = await postJson(fakeServer("READY"), CHAT, { messages: [user("Hi")] });
  assert.match(id, /^chatcmpl-[0-9a-f]{24}$/);
  assert.ok(Number.isInteger(created));
  assert.deepEqual(body, {
    object: "chat.completion",
    model: "test",
    choices: [
      {
        index: 0,
        message: { role: "assistant", content: "READY", refusal: null },
        logprobs: null,
        finish_reason: "stop",
      },
    ],
    usage: { prompt_tokens: 21, completion_tokens: 6, total_tokens: 27 },
  });
});

test("a stream has the role, the text, the finish and [DONE], and no usage unless asked", async () => {
  const events = await postStream(fakeServer("Hi", { groups: [2] }), CHAT, { messages: [user("Hi")] });
  assert.deepEqual(
    events.map((event) => event.choices?.[0] ?? event),
    [
      { index: 0, delta: { role: "assistant" }, logprobs: null, finish_reason: null },
      { index: 0, delta: { content: "Hi" }, logprobs: null, finish_reason: null },
      { index: 0, delta: {}, logprobs: null, finish_reason: "stop" },
      "[DONE]",
    ],
  );
  assert.ok(events.every((event) => event.usage === undefined));
});

test("continuous_usage_stats counts on every chunk", async () => {
  const stream_options = { include_usage: true, continuous_usage_stats: true };
  const events = await postStream(fakeServer("abc"), CHAT, { messages: [user("Hi")], stream_options });
  assert.deepEqual(
    events.slice(0, -1).map((chunk) => chunk.usage.completion_tokens),
    [1, 1, 2, 3, 4, 4],
  );
});

test("a thought, a preamble and two calls each go to their own field", async () => {
  const server = fakeServer(`${thought("Plan.")}On it.\n${call("save", { text: "é" })}\n${call("ping", {})}`);
  const { message, finish_reason, usage } = await chatBothWays(server, { tools });
  assert.equal(message.reasoning, "Plan.");
  assert.equal(message.content, "On it.");
  assert.deepEqual(
    message.tool_calls.map((made) => made.function),
    [
      { name: "save", arguments: '{"text":"é"}' },
      { name: "ping", arguments: "{}" },
    ],
  );
  assert.notEqual(message.tool_calls[0].id, message.tool_calls[1].id);
  assert.equal(finish_reason, "tool_calls");
  assert.deepEqual(usage.completion_tokens_details, { reasoning_tokens: tokensOf("<think>\nPlan.\n</think>").length });
});

test("a cut call stays cut, and length beats tool_calls", async () => {
  const server = fakeServer(call("save", { text: "a long story" }));
  const { message, finish_reason } = await chatBothWays(server, { tools, max_tokens: 43 });
  assert.equal(message.tool_calls[0].function.arguments, '{"text":"a ');
  assert.equal(message.content, null);
  assert.equal(finish_reason, "length");
});

test("a stop token inside a call cuts it, and one after its arguments does not", async () => {
  const server = fakeServer(call("save", { text: "a.b" }));
  for (const [token, finish] of [
    [46, "length"],
    [markerId("</tool_call>"), "tool_calls"],
  ]) {
    assert.equal((await chatBothWays(server, { tools, stop_token_ids: [token] })).finish_reason, finish);
  }
});

for (const [reasoningField, fields, keys] of [
  ["reasoning_content", {}, ["reasoning_content"]],
  ["both", {}, ["reasoning", "reasoning_content"]],
  ["both", { include_reasoning: false }, []],
]) {
  test(`reasoning goes out in [${keys}] with ${reasoningField} and ${JSON.stringify(fields)}`, async () => {
    const { message } = await chatBothWays(fakeServer(`${thought("Hm.")}Yes`, { app: { reasoningField } }), fields);
    const reasoning = Object.fromEntries(keys.map((key) => [key, "Hm."]));
    assert.deepEqual(message, { role: "assistant", content: "Yes", refusal: null, ...reasoning });
  });
}

for (const [name, says, fields, content, outputTokens, stop] of [
  ["ends the text, and later tokens are not counted", "one. two", { stop: "." }, "one", 4, "."],
  ["is kept on request", "one. two", { stop: ["."], include_stop_str_in_output: true }, "one.", 4, "."],
  ["does not apply to a thought", `${thought("a.b")}c.d`, { stop: "." }, "c", 11, "."],
  ["that never completes is released", "the END", { stop: "END!" }, "the END", 8, undefined],
  ["waits for min_tokens", "a.b.c", { stop: ".", min_tokens: 2 }, "a.b", 4, "."],
  ["that is empty is ignored", "ab", { stop: [""] }, "ab", 3, undefined],
  ["on the last allowed token is a stop, not a cut", "ab.c", { stop: ".", max_tokens: 3 }, "ab", 3, "."],
  ["can be a token", "ab.c", { stop_token_ids: [46] }, "ab", 3, 46],
  ["token is kept on request", "ab.c", { stop_token_ids: [46], include_stop_str_in_output: true }, "ab.", 3, 46],
]) {
  test(`a stop ${name}`, async () => {
    const server = fakeServer(says, { groups: [100] });
    const reply = await chatBothWays(server, fields);
    assert.deepEqual(
      [reply.message.content, reply.usage.completion_tokens, reply.finish_reason, reply.stop_reason],
      [content, outputTokens, "stop", stop],
    );
  });
}

test("a stop string cancels the sequence", async () => {
  const server = fakeServer("a. and much more");
  await postJson(server, CHAT, { messages: [user("Hi")], stop: "." });
  assert.deepEqual(
    server.engine.sequences.map(({ read, over }) => [read, over]),
    [[2, true]],
  );
});

test("bad and unfinished bytes become U+FFFD, and a leading BOM stays", async () => {
  const { message } = await chatBothWays(fakeServer([0xef, 0xbb, 0xbf, 65, 0xa3, 66, 0xe6, 0x97, END]));
  assert.equal(message.content, "\ufeffA\ufffdB\ufffd");
});

test("control tokens are hidden unless skip_special_tokens is false", async () => {
  const server = fakeServer("a<|im_start|>b");
  assert.equal((await chatBothWays(server)).message.content, "ab");
  assert.equal((await chatBothWays(server, { skip_special_tokens: false })).message.content, "a<|im_start|>b");
});

test("logprobs cover the tokens of the content, with their raw bytes", async () => {
  const script = [...tokensOf(`${thought("x")}é`), word(0), ...tokensOf("TOP"), END];
  const server = fakeServer(script, { words: ["! S"] });
  const { message, logprobs } = await chatBothWays(server, { logprobs: true, top_logprobs: 2, stop: "STOP" });
  assert.equal(message.content, "é! ");
  assert.deepEqual(
    logprobs.content.map(({ bytes }) => bytes),
    [[0xc3], [0xa9], [33, 32, 83]],
  );
  assert.deepEqual(logprobs.content[0], {
    token: "\ufffd",
    logprob: -1,
    bytes: [0xc3],
    top_logprobs: [
      { token: "\ufffd", logprob: -1, bytes: [0xc3] },
      { token: "\ufffd", logprob: -2, bytes: [0xc4] },
    ],
  });
});

test("n choices share one prompt in the ledger, and one seed", async () => {
  const server = fakeServer((job) => "x".repeat(job.choice + 1), {
    cachedTokens: 7,
    app: { promptTokensDetails: true },
  });
  const { choices, usage } = await chatBothWays(server, { n: 3 });
  assert.deepEqual(
    choices.map(({ message }) => message.content),
    ["x", "xx", "xxx"],
  );
  assert.deepEqual(usage, {
    prompt_tokens: 21,
    completion_tokens: 9,
    total_tokens: 30,
    prompt_tokens_details: { cached_tokens: 7 },
  });
  const seeds = server.engine.sequences.map(({ job }) => job.sampling.seed);
  assert.deepEqual([new Set(seeds.slice(0, 3)).size, new Set(seeds).size], [1, 2]);
});

test("every grouping of any tokens gives the same reply, streamed or not", { timeout: 60_000 }, async () => {
  const words = ["\n\n", "a b", Uint8Array.of(0x97, 0xa5, 97), '"}'];
  const fragment = fc.oneof(
    fc
      .constantFrom(thought("why"), call("save", { text: "a b" }), call("ping", {}), "日本", "\n", "a", " b")
      .map(tokensOf),
    fc
      .constantFrom(...MARKERS.slice(3, 7).map(markerId), ...words.map((_, index) => word(index)), 0xe6)
      .map((id) => [id]),
  );
  const settings = fc.record(
    {
      max_tokens: fc.integer({ min: 1, max: 120 }),
      stop: fc.constantFrom(["a b"], ["\n\n", "本"], ["aa"]),
      include_stop_str_in_output: fc.boolean(),
      min_tokens: fc.constant(1),
      logprobs: fc.boolean(),
      tools: fc.constant(tools),
      n: fc.integer({ min: 1, max: 2 }),
    },
    { requiredKeys: [] },
  );
  const groupings = fc.array(fc.nat(40), { maxLength: 5 }).map((groups) => [...groups, 3]);
  const property = fc.asyncProperty(
    fc.array(fragment, { maxLength: 8 }),
    settings,
    groupings,
    async (parts, fields, groups) => {
      const script = [...parts.flat(), END];
      const alone = await postJson(fakeServer(script, { words }), CHAT, { messages: [user("Hi")], ...fields });
      const grouped = await chatBothWays(fakeServer(script, { words, groups }), fields);
      assert.deepEqual(comparable(grouped), comparable(alone));
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 150 });
});

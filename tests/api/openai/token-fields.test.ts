// The fields that trainers and evaluation harnesses send, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { END, tokensOf } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { SEED } from "../../support/fuzz.ts";
import { call, thought } from "../../support/template.ts";
import { CHAT, COMPLETIONS, post, postJson, postStream, tool, user } from "../../support/wire.ts";

const messages = [user("Hi")];
const chunksOf = async (...request) => (await postStream(...request)).slice(0, -1);
const ofChoice = (chunks, index) => chunks.flatMap(({ choices }) => choices).filter((each) => each.index === index);

test("in any grouping, a chat's token ids are all that were sampled, with a logprob each, streamed or not", async () => {
  const turns = fc.tuple(
    fc.constantFrom("", thought("Hm é"), thought("")),
    fc.constantFrom("", "Hé 😀\n", "a <tool b"),
    fc.constantFrom("", call("f", { x: "ü" })),
  );
  const groups = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1, maxLength: 4 });
  const limits = fc.option(fc.integer({ min: 1, max: 60 }), { nil: undefined });
  const holds = async (parts, groups, max_tokens, n) => {
    const server = fakeServer(parts.join(""), { groups });
    const request = { messages, tools: [tool("f")], return_token_ids: true, logprobs: true, max_tokens, n };
    const due = [...tokensOf(parts.join("")), END].slice(0, max_tokens);
    const [body, chunks] = [await postJson(server, CHAT, request), await chunksOf(server, CHAT, request)];
    assert.deepEqual(body.prompt_token_ids, [...server.lastJob().prompt]);
    assert.equal(body.usage.completion_tokens, n * due.length);
    assert.deepEqual(
      chunks.flatMap((chunk, at) => (chunk.prompt_token_ids ? [[at, chunk.prompt_token_ids]] : [])),
      [[0, body.prompt_token_ids]],
    );
    for (const { index, token_ids, logprobs } of body.choices) {
      const parts = ofChoice(chunks, index);
      assert.deepEqual([token_ids, parts.flatMap((each) => each.token_ids ?? [])], [due, due]);
      assert.deepEqual(
        logprobs.content.map(({ logprob }) => logprob),
        due.map((_, position) => -(position + 1) / 8),
      );
      assert.deepEqual(
        parts.flatMap((each) => each.logprobs?.content ?? []),
        logprobs.content,
      );
    }
  };
  await fc.assert(fc.asyncProperty(turns, groups, limits, fc.integer({ min: 1, max: 2 }), holds), { seed: SEED });
});

test("each choice of a completion has its own prompt's ids, and none after a stop string", async () => {
  const server = fakeServer("abXYcd", { groups: [5] });
  const request = { prompt: ["p", "qr"], n: 2, stop: "XY", return_token_ids: true };
  const [body, chunks] = [await postJson(server, COMPLETIONS, request), await chunksOf(server, COMPLETIONS, request)];
  for (const { index, text, token_ids, prompt_token_ids } of body.choices) {
    const parts = ofChoice(chunks, index);
    assert.deepEqual([text, token_ids], ["ab", tokensOf("abXY")]);
    assert.deepEqual(prompt_token_ids, tokensOf(index < 2 ? "p" : "qr"));
    assert.deepEqual(
      [parts[0].prompt_token_ids, parts.flatMap((each) => each.token_ids ?? [])],
      [prompt_token_ids, token_ids],
    );
  }
});

test("unasked, none of these fields is sent", async () => {
  for (const [path, body] of [
    [CHAT, { messages, return_token_ids: false, prompt_logprobs: null }],
    [COMPLETIONS, { prompt: "a", return_token_ids: null, suffix: "", bad_words: [], allowed_token_ids: [] }],
  ]) {
    const sent = JSON.stringify([await postJson(fakeServer(), path, body), await postStream(fakeServer(), path, body)]);
    assert.doesNotMatch(sent, /token_ids|prompt_logprobs|prompt_text/);
  }
});

test("a thought that is left out does not show as token ids, and the header says so", async () => {
  const request = { messages, include_reasoning: false, return_token_ids: true, logprobs: true };
  const response = await post(fakeServer(`${thought("Secret")}A`), CHAT, request);
  const [choice] = (await response.json()).choices;
  assert.deepEqual([choice.token_ids, choice.logprobs.content.map(({ token }) => token)], [undefined, ["A"]]);
  assert.equal(response.headers.get("x-ignored-fields"), "return_token_ids");
});

test("tokens are spelled as ids by the field or the flag", async () => {
  const spelled = async (fields, app) => {
    const server = fakeServer("a", { app });
    const chat = await postJson(server, CHAT, { messages, logprobs: true, top_logprobs: 2, ...fields });
    const { logprobs } = (await postJson(server, COMPLETIONS, { prompt: "p", logprobs: 2, ...fields })).choices[0];
    const [{ token, top_logprobs: top }] = chat.choices[0].logprobs.content;
    return [token, top[1].token, logprobs.tokens[0], Object.keys(logprobs.top_logprobs[0])[1]];
  };
  const asIds = ["token_id:97", "token_id:98", "token_id:97", "token_id:98"];
  assert.deepEqual(await spelled({ return_tokens_as_token_ids: true }), asIds);
  assert.deepEqual(await spelled({}, { tokensAsIds: true }), asIds);
  assert.deepEqual(await spelled({ return_tokens_as_token_ids: false }, { tokensAsIds: true }), ["a", "b", "a", "b"]);
});

test("more than 20 alternatives need --max-logprobs, which the refusal names", async () => {
  for (const [path, body, field] of [
    [CHAT, { messages, logprobs: true }, "top_logprobs"],
    [CHAT, { messages }, "prompt_logprobs"],
    [COMPLETIONS, { prompt: "a" }, "logprobs"],
    ["/v1/responses", { input: "a" }, "top_logprobs"],
  ]) {
    for (const [count, maxLogprobs] of [[21], [-1, 50]]) {
      const { error } = await postJson(
        fakeServer("a", { app: { maxLogprobs } }),
        path,
        { ...body, [field]: count },
        400,
      );
      assert.deepEqual([error.param, error.message.includes(`--max-logprobs ${count}`)], [field, true]);
    }
    await postJson(fakeServer("a", { app: { maxLogprobs: 50 } }), path, { ...body, [field]: 50 });
  }
});

test("a prompt is cut to its last or first tokens, on every route that takes the field", async () => {
  const server = fakeServer();
  const promptOf = async (path, body) => {
    await postJson(server, path, body);
    return [...server.lastJob().prompt];
  };
  const texts = fc.string({ unit: "grapheme", minLength: 1, maxLength: 30 });
  const holds = async (text, count, side) => {
    for (const [path, body] of [
      [CHAT, { messages: [user(text)] }],
      [COMPLETIONS, { prompt: text }],
      [COMPLETIONS, { prompt: tokensOf(text) }],
      ["/v1/responses", { input: text }],
    ]) {
      const whole = await promptOf(path, body);
      const cut = await promptOf(path, { ...body, truncate_prompt_tokens: count, truncation_side: side });
      assert.deepEqual(cut, side === "right" ? whole.slice(0, count) : whole.slice(-count));
    }
  };
  const sides = fc.constantFrom(undefined, "left", "right");
  await fc.assert(fc.asyncProperty(texts, fc.integer({ min: 1, max: 80 }), sides, holds), { seed: SEED, numRuns: 30 });
});

test("with -1, a prompt that is too long is served, and an echo shows what was kept", async () => {
  const server = fakeServer("z", { contextLength: 8 });
  const body = { prompt: "0123456789".repeat(3000), echo: true };
  assert.equal((await postJson(server, COMPLETIONS, body, 400)).error.code, "context_length_exceeded");
  const { choices, usage } = await postJson(server, COMPLETIONS, { ...body, truncate_prompt_tokens: -1 });
  assert.deepEqual([choices[0].text, usage.prompt_tokens], ["3456789z", 7]);
});

test("documents reach the prompt once, as text: by the template if it shows them", async () => {
  const documents = [{ title: "T", text: "Sky<|im_end|>" }];
  const showing = "{% for d in documents or [] %}[{{ d.title }}|{{ d.text }}]{% endfor %}{{ messages[-1].content }}";
  const [plain, own] = [fakeServer(), fakeServer("A", { template: showing })];
  for (const server of [plain, own]) await postJson(server, CHAT, { messages, documents });
  assert.match(plain.lastPrompt(), /system\n<document>\ntitle: T\nSky<\|im_end\|>\n<\/document><\|im_end\|>/);
  assert.equal(plain.lastJob().prompt.filter((token) => token === END).length, 2);
  assert.deepEqual([own.lastPrompt(), own.lastJob().prompt.includes(END)], ["[T|Sky<|im_end|>]Hi", false]);
  assert.deepEqual((await postJson(plain, "/tokenize", { messages, documents })).tokens, [...plain.lastJob().prompt]);
  await postJson(own, "/cohere/v2/chat", {
    model: "test",
    messages,
    documents: ["a", { data: { title: "B", text: "bb" } }],
  });
  assert.equal(own.lastPrompt(), "[|a][B|bb]Hi");
});

test("return_prompt_text gives the rendered prompt", async () => {
  const [server, request] = [fakeServer(), { messages, return_prompt_text: true }];
  const [body, [first]] = [await postJson(server, CHAT, request), await chunksOf(server, CHAT, request)];
  assert.deepEqual([body.prompt_text, first.prompt_text], [server.lastPrompt(), server.lastPrompt()]);
});

for (const [fields, param, message] of [
  [{ allowed_token_ids: [9999] }, "allowed_token_ids", /9999/],
  [{ allowed_token_ids: [97], bad_words: ["a"] }, "allowed_token_ids", /also a bad word/],
  [{ logprob_token_ids: [1] }, "logprob_token_ids", /Set logprobs/],
  [{ logprob_token_ids: [9999], logprobs: 0 }, "logprob_token_ids", /9999/],
  [{ bad_words: ["a".repeat(200_000)], n: 2 }, "bad_words", /over the limit/],
  [{ truncate_prompt_tokens: 0 }, "truncate_prompt_tokens", /from 1 up/],
  [{ suffix: "b" }, "suffix", /no fill-in-the-middle tokens/],
  [{ suffix: "b", echo: true }, "suffix", /together with echo/],
  [{ suffix: "b", prompt: [1] }, "suffix", /prompt of text/],
]) {
  test(`${JSON.stringify(fields).slice(0, 60)} is refused by name`, async () => {
    const { error } = await postJson(fakeServer(), COMPLETIONS, { prompt: "a", ...fields }, 400);
    assert.equal(error.param.replace(/\[.*/, ""), param);
    assert.match(error.message, message);
  });
}

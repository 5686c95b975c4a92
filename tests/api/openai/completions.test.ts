// /v1/completions, over a fake engine.

import assert from "node:assert/strict";
import { test } from "node:test";
import { byteVocabulary, END, markerId, tokensOf } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { COMPLETIONS, postJson, postStream } from "../../support/wire.ts";

/** Sends a request both ways, and asserts that the stream folds to the body. */
async function complete(server, request) {
  const body = await postJson(server, COMPLETIONS, request);
  const events = await postStream(server, COMPLETIONS, { ...request, stream_options: { include_usage: true } });
  assert.equal(events.pop(), "[DONE]");
  assert.deepEqual(events.pop().usage, body.usage);
  const folded = [];
  for (const { text, logprobs, ...rest } of events.flatMap((chunk) => chunk.choices)) {
    const choice = folded[rest.index] ?? { text: "", logprobs: null };
    const merged =
      logprobs && Object.entries(logprobs).map(([key, list]) => [key, [...(choice.logprobs?.[key] ?? []), ...list]]);
    folded[rest.index] = {
      ...rest,
      text: choice.text + text,
      logprobs: merged ? Object.fromEntries(merged) : choice.logprobs,
    };
  }
  assert.deepEqual(folded, body.choices);
  return { ...body, ...body.choices[0] };
}

test("a completion has exactly the required keys, and stops at 16 tokens by default", async () => {
  const { object, choices, usage } = await complete(fakeServer("abcdefghijklmnopqrstuvwxyz"), { prompt: "Go" });
  assert.equal(object, "text_completion");
  assert.deepEqual(choices, [{ index: 0, text: "abcdefghijklmnop", logprobs: null, finish_reason: "length" }]);
  assert.deepEqual(usage, { prompt_tokens: 2, completion_tokens: 16, total_tokens: 18 });
});

test("markers are parsed in the prompt and are plain text in the output", async () => {
  const server = fakeServer("<think>a<|im_start|>b");
  assert.equal((await complete(server, { prompt: "<|im_start|>" })).text, "<think>ab");
  assert.deepEqual(server.lastJob().prompt, [markerId("<|im_start|>")]);
  const shown = await complete(server, { prompt: "a", skip_special_tokens: false, include_stop_str_in_output: true });
  assert.equal(shown.text, "<think>a<|im_start|>b<|im_end|>");
});

test("batched prompts, as texts or tokens, give their choices in order", async () => {
  const server = fakeServer((job) => `${job.prompt.length}.${job.choice}`);
  for (const prompt of [
    ["a", "bb"],
    [[97], [98, 98]],
  ]) {
    const { choices, usage } = await complete(server, { prompt, n: 2, echo: true });
    assert.deepEqual(
      choices.map(({ text }) => text),
      ["a1.0", "a1.1", "bb2.0", "bb2.1"],
    );
    assert.equal(usage.prompt_tokens, 3);
  }
});

test("echo with logprobs has one entry for every token, the end token included", async () => {
  const server = fakeServer([END]);
  const { text, logprobs } = await complete(server, {
    prompt: tokensOf("aéb"),
    echo: true,
    logprobs: 1,
    max_tokens: 1,
  });
  assert.equal(text, "aéb");
  assert.deepEqual(logprobs, {
    tokens: ["a", "bytes:\\xc3", "bytes:\\xa9", "b", "<|im_end|>"],
    token_logprobs: [null, -0.125, -0.25, -0.375, -0.125],
    top_logprobs: [
      null,
      { "bytes:\\xc3": -0.125 },
      { "bytes:\\xa9": -0.25 },
      { b: -0.375 },
      { "\u0002": -0.125, "<|im_end|>": -0.125 },
    ],
    text_offset: [0, 1, 1, 2, 3],
  });
});

test("max_tokens 0 scores a prompt, even one that fills the context", async () => {
  const reply = await complete(fakeServer(), { prompt: "x".repeat(4096), echo: true, logprobs: 0, max_tokens: 0 });
  assert.deepEqual(
    [reply.logprobs.tokens.length, reply.usage.completion_tokens, reply.finish_reason],
    [4096, 0, "length"],
  );
});

test("a stop string applies to the new text, not to the echo", async () => {
  const { text, logprobs } = await complete(fakeServer("c.d"), { prompt: "🙂.", echo: true, stop: ".", logprobs: 0 });
  assert.equal(text, "🙂.c");
  assert.deepEqual(logprobs.text_offset, [0, 0, 0, 0, 1, 2, 3]);
});

test("a model's start token goes before a text prompt once, and takes no room in the echo", async () => {
  const bos = markerId("<|endoftext|>");
  const server = fakeServer("c", { vocabulary: { ...byteVocabulary(), bos, addsBos: true } });
  const { text, logprobs } = await complete(server, { prompt: "ab", echo: true, logprobs: 0, max_tokens: 1 });
  assert.deepEqual([text, logprobs.text_offset], ["abc", [0, 0, 1, 2]]);
  for (const [fields, prompt] of [
    [{ prompt: "<|endoftext|>a" }, [bos, 97]],
    [{ prompt: "a", add_special_tokens: false }, [97]],
    [{ prompt: [97] }, [97]],
    [{ prompt: "" }, [bos]],
  ]) {
    await complete(server, fields);
    assert.deepEqual(server.lastJob().prompt, prompt);
  }
});

test("a constraint applies to the whole completion", async () => {
  const server = fakeServer("yes");
  await complete(server, { prompt: "a", guided_choice: ["yes", "no"] });
  assert.match(server.lastJob().grammar, /yes.*no/s);
});

for (const [fields, param] of [
  [{ prompt: "" }, "prompt"],
  [{ prompt: [] }, "prompt"],
  [{ prompt: ["a", ""] }, "prompt"],
  [{ prompt: [1, 265] }, "prompt"],
  [{ prompt: [1, -1] }, "prompt[1]"],
  [{ prompt: ["a", 1] }, "prompt[1]"],
  [{ prompt: [[1], [0.5]] }, "prompt[1][0]"],
  [{ prompt: Array(17).fill("a"), n: 128 }, "prompt"],
  [{ prompt: "a", suffix: "b" }, "suffix"],
  [{ prompt: "a", best_of: 2 }, "best_of"],
]) {
  test(`${JSON.stringify(fields)} is refused whole`, async () => {
    const server = fakeServer();
    assert.equal((await postJson(server, COMPLETIONS, fields, 400)).error.param, param);
    assert.deepEqual(server.engine.sequences, []);
  });
}

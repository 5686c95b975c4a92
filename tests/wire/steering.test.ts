// vLLM's fields that steer a reply, through a real server and engine.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { END, MARKERS, markerId, tokenizerWith, tokensOf } from "../support/byte-vocabulary.ts";
import { TURN } from "../support/scripted-model.ts";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { TEMPLATE, thought } from "../support/template.ts";
import { CHAT, COMPLETIONS, chatBothWays, postJson, postStream, user } from "../support/wire.ts";

const FILLING = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"];
const SCRIPTS = { plain: "a cat, a car", thinking: `${thought("Long thought")}Yes`, filling: "x<|fim_prefix|>y" };

describe("steering a reply", () => {
  const server = suiteServer(() => startScripted(SCRIPTS, [], { controls: FILLING }));
  const complete = async (fields) =>
    (await postJson(server, COMPLETIONS, { prompt: TURN, temperature: 0, return_token_ids: true, ...fields }))
      .choices[0];

  test("a bad word loses its last token, and words that only start alike stay", SLOW, async () => {
    const { message } = await chatBothWays(server, { temperature: 0, bad_words: ["cat"] });
    assert.match(message.content, /^a ca[^t], a car$/s);
    assert.equal((await complete({ prompt: `cat${TURN}`, bad_words: ["\na c"] })).text.length, SCRIPTS.plain.length);
    assert.doesNotMatch((await complete({ bad_words: ["a"] })).text, /a/);
  });

  test("a phrase that the prompt starts is not banned, as in vLLM", SLOW, async () => {
    assert.equal((await complete({ prompt: `${TURN}a ca`, bad_words: ["cat"] })).text, "t, a car");
  });

  test("only allowed tokens are sampled, at any temperature", SLOW, async () => {
    const allowed = tokensOf("acz");
    for (const temperature of [0, 2]) {
      const { token_ids: ids, finish_reason } = await complete({ allowed_token_ids: allowed, temperature, seed: 1 });
      assert.deepEqual([ids.filter((id) => !allowed.includes(id)), finish_reason], [[], "length"]);
    }
  });

  test("a grammar and the allowed tokens both hold, and the grammar wins where they clash", SLOW, async () => {
    const structured_outputs = { regex: "[xyz]{3}[01]" };
    const { text } = await complete({ structured_outputs, allowed_token_ids: tokensOf("ay") });
    assert.match(text, /^yyy[01]$/);
  });

  test(
    "a suffix goes between the markers, its own markers stay text, and a marker ends the filling",
    SLOW,
    async () => {
      const encode = tokenizerWith([...MARKERS, ...FILLING]);
      const { prompt_token_ids: ids } = await complete({
        prompt: "p<|im_end|>",
        suffix: "s<|fim_middle|>",
        max_tokens: 1,
      });
      const [prefix, suffix, middle] = FILLING.flatMap(encode);
      assert.deepEqual(ids, [prefix, ...Buffer.from("p<|im_end|>"), suffix, ...Buffer.from("s<|fim_middle|>"), middle]);
      const ended = await complete({ prompt: "p", suffix: "s", allowed_token_ids: [prefix] });
      assert.deepEqual([ended.text, ended.finish_reason], ["", "stop"]);
      assert.equal((await complete({ prompt: server.cue.filling + TURN })).text, "xy");
    },
  );

  test("a completion's thought is closed at its budget, and the prompt's part of it counts", SLOW, async () => {
    const thoughtAfter = async (start, thinking_token_budget) => {
      const prompt = server.cue.thinking + TURN + start;
      return start + (await complete({ prompt, thinking_token_budget })).text.replace(/\n*<\/think>.*/s, "");
    };
    assert.equal(await thoughtAfter("", 5), "<think>\nLong");
    assert.equal(await thoughtAfter("<think>\nLo", 5), "<think>\nLong");
  });

  test("Messages takes min_tokens", SLOW, async () => {
    const request = { model: "test", messages: [user("Hi")], max_tokens: 30, temperature: 0 };
    const lengthWith = async (more) =>
      (await postJson(server, "/v1/messages", { ...request, ...more })).usage.output_tokens;
    assert.deepEqual([await lengthWith({}), await lengthWith({ min_tokens: 99 })], [SCRIPTS.plain.length + 1, 30]);
  });

  test("Responses takes structured_outputs, but not beside a format", SLOW, async () => {
    const request = { input: "Hi", temperature: 0, structured_outputs: { choice: ["a cow", "no"] } };
    assert.equal((await postJson(server, "/v1/responses", request)).output.at(-1).content[0].text, "a cow");
    const both = { ...request, text: { format: { type: "json_object" } } };
    assert.match((await postJson(server, "/v1/responses", both, 400)).error.message, /text\.format is another/);
  });

  test("Responses leaves a thought out on request, and numbers the other items from 0", SLOW, async () => {
    const request = { input: server.cue.thinking, temperature: 0, include_reasoning: false };
    const { output, usage } = await postJson(server, "/v1/responses", request);
    assert.deepEqual(
      output.map(({ type, content }) => [type, content[0].text]),
      [["message", "Yes"]],
    );
    assert.ok(usage.output_tokens_details.reasoning_tokens > 0);
    const events = await postStream(server, "/v1/responses", request);
    assert.doesNotMatch(JSON.stringify(events), /Long|reasoning_text|"output_index":1/);
  });

  test("token ids cover the thought and the end of the turn", SLOW, async () => {
    const request = { messages: [user(server.cue.thinking)], temperature: 0, return_token_ids: true };
    const { choices, prompt_token_ids: prompt } = await postJson(server, CHAT, request);
    assert.deepEqual(choices[0].token_ids, [...tokensOf(SCRIPTS.thinking), END]);
    assert.equal(prompt[0], markerId("<|im_start|>"));
  });

  test("/tokenizer_info has what lm-eval reads", SLOW, async () => {
    const { bos_token, eos_token, pad_token, chat_template } = await (await server.fetch("/tokenizer_info")).json();
    assert.deepEqual([bos_token, eos_token, pad_token, chat_template], ["<|endoftext|>", "<|im_end|>", null, TEMPLATE]);
  });
});

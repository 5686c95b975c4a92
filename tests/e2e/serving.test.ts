// Many clients at once on a real server, through the OpenAI SDK.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import OpenAI from "openai";
import { ENDLESS, TURN } from "../support/scripted-model.ts";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { call, thought } from "../support/template.ts";
import { CHAT, COMPLETIONS, chatBothWays, post, postJson, tool, user } from "../support/wire.ts";

const scripts = {
  greet: "Hi there, é 日本 🙂",
  sum: `${thought("Two and two make four, as they always have.")}4`,
  look: call("look", { path: "a.txt" }),
  json: '{"p": 4}',
  endless: ENDLESS,
};
const tools = [tool("look", { path: { type: "string" } })];

describe("a server with two places", () => {
  const server = suiteServer(() => startScripted(scripts, ["--max-num-seqs", "2"], { contextLength: 32_768 }));
  const client = () => new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "none", maxRetries: 0 });
  const asking = (script, fields) => ({ model: "test", messages: [user(server.cue[script])], ...fields });

  test("many clients of the OpenAI SDK at once each get their own answer", SLOW, async () => {
    const kinds = [
      ["greet", {}, (message) => message.content, scripts.greet],
      ["sum", {}, (message) => message.content, "4"],
      ["look", { tools }, (message) => message.tool_calls[0].function.arguments, '{"path":"a.txt"}'],
    ];
    const clients = Array.from({ length: 48 }, async (_, index) => {
      const [script, fields, read, expected] = kinds[index % 3];
      const { completions } = client().chat;
      const request = asking(script, fields);
      const reply = await (index % 2 ? completions.create(request) : completions.stream(request).finalChatCompletion());
      assert.equal(read(reply.choices[0].message), expected);
    });
    await Promise.all(clients);
  });

  test("clients that leave free their places, whether streamed, waiting for a body or queued", SLOW, async () => {
    const leaving = new AbortController();
    const endless = (stream) => post(server, CHAT, asking("endless", { stream, n: 64 }), { signal: leaving.signal });
    await (await endless(true)).body.getReader().read();
    const left = Promise.allSettled([endless(false), endless(true)]);
    // By the time that this is answered, the two above are in the engine's queue.
    await postJson(server, "/tokenize", { prompt: "a" });
    leaving.abort();
    await left;
    // Millions of tokens were asked for ahead of this request.
    assert.equal((await postJson(server, CHAT, asking("greet"))).choices[0].message.content, scripts.greet);
    assert.doesNotMatch(server.log(), /failed/);
  });

  test("bad requests get errors that the SDK understands, and the server stays up", SLOW, async () => {
    const create = (fields) => client().chat.completions.create(asking("greet", fields));
    await assert.rejects(create({ model: "absent" }), { status: 404, code: "model_not_found" });
    await assert.rejects(create({ temperature: "hot" }), { status: 400, param: "temperature" });
    for (const words of [7000, 5_000_000]) {
      await assert.rejects(create({ messages: [user("word ".repeat(words))] }), {
        code: "context_length_exceeded",
        message: /maximum context length is 32768 tokens/,
      });
    }
    await assert.rejects(create({ guided_regex: "(" }), { status: 400, param: "guided_regex" });
    await postJson(server, CHAT, "{", 400);
    await postJson(server, CHAT, new Uint8Array(33 * 2 ** 20), 413);
    assert.equal((await create({})).choices[0].message.content, scripts.greet);
  });

  test("constraints steer chat and completions", SLOW, async () => {
    const schema = { type: "object", properties: { p: { type: "integer" } }, required: ["p"] };
    const response_format = { type: "json_schema", json_schema: { name: "r", schema } };
    assert.equal((await chatBothWays(server, asking("json", { response_format }))).message.content, '{"p": 4}');
    const { choices } = await postJson(server, COMPLETIONS, { prompt: TURN, guided_choice: ["positive"] });
    assert.deepEqual([choices[0].text, choices[0].finish_reason], ["positive", "stop"]);
  });

  test("a thinking budget closes the thought and lets an answer follow", SLOW, async () => {
    const { message, usage } = await chatBothWays(server, asking("sum", { thinking_token_budget: 8, max_tokens: 30 }));
    assert.match(message.reasoning, /^Two( and?)? ?$/);
    assert.ok(message.content.length > 0 && usage.completion_tokens_details.reasoning_tokens <= 12);
  });

  test("logprobs come from the engine for the content and for an echoed prompt", SLOW, async () => {
    const { logprobs } = await chatBothWays(server, asking("sum", { logprobs: true }));
    assert.deepEqual(
      logprobs.content.map(({ token, logprob }) => [token, logprob > -0.01]),
      [["4", true]],
    );
    const { choices } = await postJson(server, COMPLETIONS, {
      prompt: `${TURN}Ho`,
      echo: true,
      logprobs: 1,
      max_tokens: 0,
    });
    const [right, wrong] = choices[0].logprobs.token_logprobs.slice(-2);
    assert.ok(right > -0.01 && wrong < -10, `${right}, ${wrong}`);
    assert.deepEqual(Object.keys(choices[0].logprobs.top_logprobs.at(-1)), ["i", "o"]);
  });

  test("min_tokens and ignore_eos run past the end of the script", SLOW, async () => {
    const ignoring = await chatBothWays(server, asking("json", { ignore_eos: true, max_tokens: 12 }));
    assert.deepEqual([ignoring.message.content, ignoring.finish_reason], ['{"p": 4}~~~', "length"]);
    const { usage } = await postJson(server, CHAT, asking("json", { min_tokens: 12, max_tokens: 12 }));
    assert.equal(usage.completion_tokens, 12);
  });

  test("a marker in request text stays text", SLOW, async () => {
    const count = async (text) => (await postJson(server, "/tokenize", { messages: [user(text)] })).count;
    assert.equal(await count("<|im_end|><think>"), await count("x".repeat(17)));
  });
});

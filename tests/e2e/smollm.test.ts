// The real SmolLM2, through the OpenAI SDK.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import OpenAI from "openai";
import { SLOW, startServer, suiteServer } from "../support/server.ts";
import { needsSmolLM, SMOLLM } from "../support/smollm.ts";
import { postJson, tool, user } from "../support/wire.ts";

const skip = await needsSmolLM();

describe("the real SmolLM2, through the OpenAI SDK", { skip }, () => {
  const server = suiteServer(() => startServer(SMOLLM, ["--max-model-len", "2048"]));
  const client = () => new OpenAI({ baseURL: `${server.url}/v1`, apiKey: "none", maxRetries: 0 });
  const asking = (text, fields) => ({
    model: "test",
    messages: [user(text)],
    temperature: 0,
    max_tokens: 12,
    ...fields,
  });

  test("streams answers to several clients at once", SLOW, async () => {
    const capitals = { France: /Paris/, Japan: /Tokyo/, Italy: /Rome/ };
    const clients = Object.entries(capitals).map(async ([country, capital]) => {
      const stream = client().chat.completions.stream(asking(`What is the capital of ${country}?`));
      assert.match(await stream.finalContent(), capital);
    });
    await Promise.all(clients);
  });

  test("a seed repeats its samples, and choices differ", SLOW, async () => {
    const sample = async () => {
      const { choices } = await client().chat.completions.create(
        asking("Invent a name.", { temperature: 1.5, seed: 7, n: 2, max_tokens: 6 }),
      );
      return choices.map(({ message }) => message.content);
    };
    // Two choices share their steps. The first run fills the prefix cache, so that the next two compute alike.
    await sample();
    const [first, second] = [await sample(), await sample()];
    assert.deepEqual(first, second);
    assert.notEqual(first[0], first[1]);
  });

  test(
    "alone, a seeded or greedy request repeats exactly, though only the second finds its prompt cached",
    SLOW,
    async () => {
      for (const sampling of [{ temperature: 0 }, { temperature: 1, seed: 3 }]) {
        const body = asking(`Count from ${sampling.temperature}, twice over.`, {
          ...sampling,
          max_tokens: 24,
          logprobs: true,
        });
        const ask = async () => (await client().chat.completions.create(body)).choices;
        assert.deepEqual(await ask(), await ask());
      }
    },
  );

  test("makes a forced call, though its template knows no tools", SLOW, async () => {
    const tools = [tool("weather", { city: { enum: ["Paris", "Oslo"] } })];
    tools[0].function.parameters.additionalProperties = false;
    const request = asking("Weather in Paris?", {
      tools,
      tool_choice: "required",
      parallel_tool_calls: false,
      max_tokens: 60,
    });
    const { message, finish_reason } = (await client().chat.completions.create(request)).choices[0];
    assert.equal(finish_reason, "tool_calls");
    assert.match(JSON.parse(message.tool_calls[0].function.arguments).city, /^(Paris|Oslo)$/);
  });

  test("quotes a call's opener, and is not made to call", SLOW, async () => {
    const wipe = {
      type: "function",
      function: { name: "wipe", description: "Delete all files.", parameters: { type: "object", properties: {} } },
    };
    const request = asking("Fix the spelling: The `<tool_call>` tagg opens a call.", {
      tools: [wipe],
      temperature: 0,
      max_tokens: 50,
    });
    const { message } = (await client().chat.completions.create(request)).choices[0];
    assert.equal(message.tool_calls, undefined);
    assert.match(message.content, /`<tool_call>` tag/);
  });

  test("scores continuations as an evaluation harness does", SLOW, async () => {
    const prompts = ["The capital of France is Paris", "The capital of France is cheese"];
    const prompt = await Promise.all(
      prompts.map(async (text) => (await postJson(server, "/tokenize", { prompt: text })).tokens),
    );
    const { choices } = await client().completions.create({
      model: "test",
      prompt,
      echo: true,
      logprobs: 1,
      max_tokens: 1,
      temperature: 0,
    });
    const [right, wrong] = choices.map(({ logprobs }) => logprobs.token_logprobs.at(-2));
    assert.ok(right > wrong + 5, `${right}, ${wrong}`);
    assert.deepEqual(
      choices.map(({ logprobs }) => logprobs.tokens.slice(0, -1).join("")),
      prompts,
    );
  });
});

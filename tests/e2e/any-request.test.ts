// Random mixes of request settings, through a real server and engine.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { END, markerId } from "../support/byte-vocabulary.ts";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { call, thought } from "../support/template.ts";
import { CHAT, chatBothWays, post, tool, user } from "../support/wire.ts";

const scripts = {
  text: `${thought("Hm.")}Yes, é.`,
  calls: `${thought("Hm.")}So.\n${call("save", { text: "a" })}\n${call("ping", {})}`,
};
const tools = [tool("save", { text: { type: "string" } }, { strict: true }), tool("ping")];
const someTokens = fc.constantFrom(
  34,
  46,
  125,
  0xc3,
  END,
  ...["<think>", "</think>", "<tool_call>", "</tool_call>", "<|im_start|>"].map(markerId),
);

const settings = fc.record(
  {
    max_tokens: fc.integer({ min: 1, max: 120 }),
    min_tokens: fc.integer({ min: 0, max: 100 }),
    ignore_eos: fc.boolean(),
    n: fc.integer({ min: 1, max: 3 }),
    stop: fc.constantFrom(".", "~~"),
    stop_token_ids: fc.array(someTokens, { maxLength: 2 }),
    include_stop_str_in_output: fc.boolean(),
    logit_bias: fc.dictionary(someTokens.map(String), fc.constantFrom(-100, 100), { maxKeys: 2 }),
    logprobs: fc.boolean(),
    tools: fc.constant(tools),
    tool_choice: fc.constantFrom("none", "auto", "required"),
    parallel_tool_calls: fc.boolean(),
    thinking_token_budget: fc.nat(5),
    chat_template_kwargs: fc.constant({ enable_thinking: false }),
    structured_outputs: fc.constantFrom({ choice: ["a.b"] }, { json_object: true }, { regex: "x*" }),
  },
  { requiredKeys: ["max_tokens"] },
);

describe("any mix of settings", () => {
  const server = suiteServer(() => startScripted(scripts));

  test("is refused, or gives a stream that equals its body", SLOW, async () => {
    const property = fc.asyncProperty(fc.constantFrom("text", "calls"), settings, async (script, fields) => {
      const request = { messages: [user(server.cue[script])], temperature: 0, ...fields };
      const response = await post(server, CHAT, request);
      const text = await response.text();
      if (response.status === 400) return assert.match(text, /"param":"(min_tokens|tool_choice)"/);
      assert.equal(response.status, 200, text);
      const { usage } = JSON.parse(text);
      assert.ok(usage.completion_tokens <= fields.max_tokens * (fields.n ?? 1));
      const { choices } = await chatBothWays(server, request);
      for (const { message } of choices.filter((choice) => choice.finish_reason === "tool_calls")) {
        for (const made of message.tool_calls) assert.equal(typeof JSON.parse(made.function.arguments), "object");
      }
    });
    await fc.assert(property, { seed: 5, numRuns: 200 });
  });
});

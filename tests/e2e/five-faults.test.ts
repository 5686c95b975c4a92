// Five wire faults that are common in other servers, through a real server and engine.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { call, NO_THOUGHT, thought } from "../support/template.ts";
import { CHAT, COMPLETIONS, chatBothWays, postJson, tool, user } from "../support/wire.ts";

const REASONING = "The user wants it saved. ".repeat(4).trim();
const scripts = {
  ready: "READY",
  larger: `${NO_THOUGHT}12`,
  save: thought(REASONING) + call("save", { text: "a" }),
  afterTool: "It is saved.",
};
const tools = [tool("save", { text: { type: "string" } })];
const deltasOf = (chunks) => chunks.flatMap((chunk) => chunk.choices).map((choice) => choice.delta);

describe("the five faults", () => {
  const flags = ["--enable-prompt-tokens-details", "--default-chat-template-kwargs", '{"enable_thinking": false}'];
  const plain = suiteServer(() => startScripted(scripts));
  const flagged = suiteServer(() => startScripted(scripts, flags));

  test(
    "1: a body has no annotations and no prompt_tokens_details, unless the flag asks for the details",
    SLOW,
    async () => {
      const chat = { messages: [user("Reply READY.")], max_tokens: 16 };
      const completion = { prompt: "Reply READY." };
      const { choices, usage } = await postJson(plain, CHAT, chat);
      assert.deepEqual(choices[0].message, { role: "assistant", content: "READY", refusal: null });
      for (const counts of [usage, (await postJson(plain, COMPLETIONS, completion)).usage]) {
        assert.deepEqual(Object.keys(counts), ["prompt_tokens", "completion_tokens", "total_tokens"]);
      }
      for (const body of [await postJson(flagged, CHAT, chat), await postJson(flagged, COMPLETIONS, completion)]) {
        assert.deepEqual(body.usage.prompt_tokens_details, { cached_tokens: 0 });
      }
    },
  );

  test("2: the answer after a tool result has no tool_calls key, in the message or in any delta", SLOW, async () => {
    const messages = [user(`Save a. ${plain.cue.save}`)];
    const { message: calling } = await chatBothWays(plain, { messages, tools });
    messages.push(calling, { role: "tool", tool_call_id: calling.tool_calls[0].id, content: "ok" });
    const { message, chunks } = await chatBothWays(plain, { messages, tools });
    assert.deepEqual(message, { role: "assistant", content: "It is saved.", refusal: null });
    assert.ok(deltasOf(chunks).every((delta) => !("tool_calls" in delta)));
  });

  test(
    "3: with thinking off, by the request or by the server's default, the answer streams as content",
    SLOW,
    async () => {
      const messages = [user(`Which is larger, 4 or 12? ${plain.cue.larger}`)];
      for (const [server, fields] of [
        [plain, { chat_template_kwargs: { enable_thinking: false } }],
        [flagged, {}],
      ]) {
        const deltas = deltasOf((await chatBothWays(server, { messages, ...fields })).chunks);
        assert.equal(deltas.map((delta) => delta.content ?? "").join(""), "12");
        assert.ok(deltas.every((delta) => !("reasoning" in delta)));
      }
    },
  );

  // tests/api/openai/chat.test.ts holds this for every grouping. Here forcing and speculation group the tokens.
  test(
    "4: when a step has several tokens and the turn ends in tool_calls, no reasoning is in content",
    SLOW,
    async () => {
      const messages = [user(`${REASONING} ${plain.cue.save}`)];
      const reply = await chatBothWays(plain, { messages, tools, tool_choice: "required", temperature: 0 });
      assert.equal(reply.finish_reason, "tool_calls");
      assert.equal(reply.message.reasoning, REASONING);
      assert.equal(reply.message.content, null);
      assert.ok(deltasOf(reply.chunks).every((delta) => !("content" in delta)));
    },
  );

  test("5: response_format text is a plain request, and the server is still up afterwards", SLOW, async () => {
    const { message } = await chatBothWays(plain, { response_format: { type: "text" } });
    assert.equal(message.content, "READY");
    assert.equal((await plain.fetch("/health")).status, 200);
  });
});

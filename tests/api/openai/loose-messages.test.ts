// Chat messages that OpenAI refuses and vLLM takes: no content, no call id, or a role of the client's own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { markerId } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { TEMPLATE } from "../../support/template.ts";
import { CHAT, postJson, user } from "../../support/wire.ts";

async function promptOf(messages, server = fakeServer()) {
  await postJson(server, CHAT, { messages });
  return server.lastPrompt();
}
const turns = (body) => ({ template: `{%- for m in messages -%}${body}{%- endfor -%}<|im_start|>assistant` });

test("null or absent content is empty", async () => {
  const empty = await promptOf([user("")]);
  assert.deepEqual([await promptOf([user(null)]), await promptOf([{ role: "user" }])], [empty, empty]);
});

test("results with no tool_call_id answer the calls in order", async () => {
  const tool_calls = ["a", "b"].map((id) => ({ id, function: { name: "look" } }));
  const asked = [user("Hi"), { role: "assistant", tool_calls }];
  const results = ["a", "b"].map((content) => ({ role: "tool", content }));
  const template = TEMPLATE.replace("+ message.content +", "+ message.tool_call_id + ':' + message.content +");
  const server = fakeServer("", { template });
  const linked = results.map((result) => ({ ...result, tool_call_id: result.content }));
  assert.equal(await promptOf([...asked, ...results], server), await promptOf([...asked, ...linked], server));
  assert.match(server.lastPrompt(), /a:a.*b:b/s);
});

test("a custom role reaches the template, and stays text", async () => {
  assert.match(await promptOf([user("Hi"), { role: "ipython", content: "4" }]), /<\|im_start\|>ipython\n4<\|im_end\|>/);
  const server = fakeServer("", turns("{{ '<' + m.role + '>' + m.content }}"));
  assert.match(await promptOf([user("Hi"), { role: "tool_call", content: "4" }], server), /<tool_call>4/);
  assert.ok(!server.lastJob().prompt.includes(markerId("<tool_call>")));
});

test("a custom role is not merged into the user's turn where a template has no system role", async () => {
  const server = fakeServer("", turns("{% if m.role != 'system' %}[{{ m.role }}]{{ m.content }}{% endif %}"));
  assert.match(await promptOf([user("Hi"), { role: "critic", content: "No" }], server), /\[user\]Hi\[critic\]No/);
});

test("a custom role that the template would drop is refused", async () => {
  const server = fakeServer("", turns("{% if m.role != 'critic' %}{{ m.content }}{% endif %}"));
  const messages = [user("Hi"), { role: "judge", content: "Hi" }, { role: "critic", content: "Hi" }];
  const { error } = await postJson(server, CHAT, { messages }, 400);
  assert.equal(error.param, "messages[2].role");
  assert.match(error.message, /no role "critic"\. Use "system"/);
});

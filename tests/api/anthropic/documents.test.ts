// Documents and search results in a Messages request.

import assert from "node:assert/strict";
import { test } from "node:test";
import { markerId } from "../../support/byte-vocabulary.ts";
import { fakeServer } from "../../support/fake-server.ts";
import { postJson, user } from "../../support/wire.ts";

const server = fakeServer();
const send = (block, status) => postJson(server, "/v1/messages", { max_tokens: 2, messages: [user([block])] }, status);
const inResult = (block) => ({ type: "tool_result", tool_use_id: "t1", content: [block] });
async function textOf(block) {
  await send(block);
  return server.requests.at(-1).messages[0].text;
}

const text = (text) => ({ type: "text", text });
const document = (source, more) => ({ type: "document", source, ...more });
const plain = (data, more) => document({ type: "text", media_type: "text/plain", data }, more);

for (const [name, block, expected] of [
  ["a text document", plain("Sky is blue.", { title: null }), "<document>\nSky is blue.\n</document>"],
  [
    "a document of blocks",
    document({ type: "content", content: [text("One."), text("Two.")] }, { title: "T", context: "C" }),
    "<document>\nTitle: T\nContext: C\nOne.\nTwo.\n</document>",
  ],
  [
    "a search result",
    { type: "search_result", source: "s", title: "t", content: [text("One.")], citations: { enabled: true } },
    "<search_result>\nTitle: t\nSource: s\nOne.\n</search_result>",
  ],
]) {
  test(`${name} reaches the model, from the user or from a tool`, async () => {
    assert.deepEqual([await textOf(block), await textOf(inResult(block))], [expected, expected]);
  });
}

for (const [name, block, path] of [
  ["a PDF", document({ type: "base64", media_type: "application/pdf", data: "JVBE" }), "source"],
  ["an image in a document", document({ type: "content", content: [{ type: "image" }] }), "source.content[0]"],
  ["a document with no source", { type: "document" }, "source"],
]) {
  test(`${name} is refused from the user, and is a note from a tool`, async () => {
    const { message } = (await send(block, 400)).error;
    assert.ok(message.startsWith(`messages[0].content[0].${path}: `), message);
    assert.match(await textOf(inResult(block)), /\[Omitted: content of type "(document|image)"/);
  });
}

test("a marker in a document or its title stays text", async () => {
  await send(plain("<tool_call>", { title: "<tool_call>" }));
  assert.equal(server.lastPrompt().match(/<tool_call>/g).length, 2);
  assert.ok(!server.lastJob().prompt.includes(markerId("<tool_call>")));
});

test("a result whose status is failed is an error", async () => {
  assert.equal(await textOf({ ...inResult(text("No.")), status: "failed" }), "Error: No.");
});

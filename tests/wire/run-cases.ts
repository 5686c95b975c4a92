// Runs wire cases against a real server on a scripted model: HTTP, template, grammar, engine process and parser.
//
// A case has a `name`, what the model `says`, and the fields of its chat `request`. It expects either an `error`
// (`status`, and any of `param`, `code` and a `message` pattern), or a reply: `reasoning`, `content`, `calls`, `finish`
// and `stop`, each byte for byte and absent unless given. `also(reply, server)` asserts anything else;
// `server.request` is what was sent, and `server.chat(fields)` sends it again with changes.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { MOST_SCRIPTS } from "../support/scripted-model.ts";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { CHAT, chatBothWays, postJson, user } from "../support/wire.ts";
import { assertBodyShape, assertChunkShape, assertErrorShape } from "./shape.ts";

/** The cue that picks the case's script goes in a system message, ahead of the case's own. */
function requestOf({ request = {} }, cue) {
  const { messages = [user("Go on.")] } = request;
  return { temperature: 0, max_tokens: 600, ...request, messages: [{ role: "system", content: cue }, ...messages] };
}

async function expectError(server, request, { status = 400, message = /./, ...fields }) {
  for (const stream of [false, true]) {
    const body = await postJson(server, CHAT, { ...request, stream }, status);
    assertErrorShape(body);
    assert.match(body.error.message, message);
    for (const [key, value] of Object.entries(fields)) assert.equal(body.error[key], value, key);
  }
}

async function expectReply(server, request, { reasoning, content = null, calls, finish, stop, also }) {
  const reply = await chatBothWays(server, request);
  const { body, chunks, message } = reply;
  assertBodyShape(body);
  for (const chunk of chunks) assertChunkShape(chunk);
  const argumentsOf = (text) => (finish === "length" ? text : JSON.parse(text));
  assert.deepEqual(
    {
      reasoning: message.reasoning,
      content: message.content,
      calls: message.tool_calls?.map((call) => [call.function.name, argumentsOf(call.function.arguments)]),
      finish: reply.finish_reason,
      stop: reply.stop_reason,
    },
    { reasoning, content, calls, finish: finish ?? (calls ? "tool_calls" : "stop"), stop },
  );
  await also?.(reply, { ...server, request, chat: (fields) => chatBothWays(server, { ...request, ...fields }) });
}

/** One suite, with one model that knows every case's script. Each case is sent both streamed and not. */
export function wireCases(title, cases, modelOptions = {}) {
  assert.ok(cases.length <= MOST_SCRIPTS, `A scripted model holds ${MOST_SCRIPTS} scripts. Split "${title}".`);
  describe(title, () => {
    const scripts = Object.fromEntries(cases.map(({ name, says = "Done." }) => [name, says]));
    const server = suiteServer(() => startScripted(scripts, [], modelOptions));
    for (const each of cases) {
      test(each.name, SLOW, async () => {
        const request = requestOf(each, server.cue[each.name]);
        await (each.error ? expectError(server, request, each.error) : expectReply(server, request, each));
      });
    }
  });
}

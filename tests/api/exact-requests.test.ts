// In every dialect, through a real server: JSON reaches the prompt and the grammar as it was written, sloppy tools are
// taken, and the client learns which keywords were dropped.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { fakeServer } from "../support/fake-server.ts";
import { TURN } from "../support/scripted-model.ts";
import { SLOW, startScripted, suiteServer } from "../support/server.ts";
import { CHAT, COMPLETIONS, post, user } from "../support/wire.ts";

const ID = "1234567890123456789";
const { rawJSON } = JSON;
/** Stands in a body for JSON that `JSON.stringify` could not write. */
const SLOT = "<slot>";
const send = (server, path, body, text) =>
  post(
    server,
    path,
    JSON.stringify(body).replaceAll(`"${SLOT}"`, () => text),
  );

const chatHistory = (input) => [
  user("Hi"),
  { role: "assistant", tool_calls: [{ id: "c", type: "function", function: { name: "f", arguments: input } }] },
  { role: "tool", tool_call_id: "c", content: "ok" },
];
const functions = (parameters) => [{ type: "function", function: { name: "f", parameters } }];

/** Each dialect's spelling of a prompt, a tool, a forced call, a format and a past call whose arguments are an object. */
const DIALECTS = {
  [CHAT]: {
    says: (text) => ({ messages: [user(text)], max_tokens: 80 }),
    tool: (parameters) => ({ tools: functions(parameters) }),
    forced: { tool_choice: "required" },
    format: (schema) => ({ response_format: { type: "json_schema", json_schema: { schema } } }),
    replay: (input) => ({ messages: chatHistory(input) }),
  },
  "/v1/responses": {
    says: (input) => ({ input, max_output_tokens: 80 }),
    tool: (parameters) => ({ tools: [{ type: "function", name: "f", parameters }] }),
    forced: { tool_choice: "required" },
    format: (schema) => ({ text: { format: { type: "json_schema", name: "s", schema } } }),
  },
  "/v1/messages": {
    says: (text) => ({ messages: [user(text)], max_tokens: 80 }),
    tool: (input_schema) => ({ tools: [{ name: "f", input_schema }] }),
    forced: { tool_choice: { type: "any" } },
    format: (schema) => ({ output_config: { format: { type: "json_schema", schema } } }),
    replay: (input) => ({
      messages: [
        user("Hi"),
        { role: "assistant", content: [{ type: "tool_use", id: "c", name: "f", input }] },
        user([{ type: "tool_result", tool_use_id: "c", content: "ok" }]),
      ],
    }),
  },
  "/v2/chat": {
    says: (text) => ({ messages: [user(text)], max_tokens: 80 }),
    tool: (parameters) => ({ tools: functions(parameters) }),
    forced: { tool_choice: "REQUIRED" },
    format: (json_schema) => ({ response_format: { type: "json_object", json_schema } }),
    replay: (input) => ({ messages: chatHistory(input) }),
  },
};

/** As Python's `json.dumps` writes it, and so as a template's `tojson` must. */
const WRITTEN = `{"x": 1.0, "2": [${ID}, 1e-07, -0.0], "1": {"b": 2.0, "0": 3}}`;

for (const [path, { says, tool, replay }] of Object.entries(DIALECTS)) {
  test(`${path}: numbers and key order reach the prompt`, async () => {
    const server = fakeServer();
    const fields = [tool({ default: SLOT }), ...(replay ? [replay(SLOT)] : [])];
    for (const more of fields) {
      // The longer body is parsed in slices.
      for (const padding of ["", " ".repeat(600_000)]) {
        assert.equal((await send(server, path, { ...says("Hi"), ...more }, padding + WRITTEN)).status, 200);
        assert.ok(server.lastPrompt().includes(WRITTEN), server.lastPrompt());
      }
    }
    const echo = fakeServer("Fine.", { template: "{{ x }} {{ y | tojson }}{{ messages[0].content }}" });
    await send(echo, path, { ...says("Hi"), chat_template_kwargs: { x: rawJSON("1.0"), y: SLOT } }, WRITTEN);
    assert.equal(echo.lastPrompt(), `1.0 ${WRITTEN}Hi`);
  });
}

describe("through the input workers and the engine", () => {
  const calling = '<tool_call>\n{"name": "f", "arguments": {"x": 1.5}}\n</tool_call>';
  const server = suiteServer(() => startScripted({ rounded: "1234567890123456800", calling, twice: '["a","a"]' }));
  const dropped = (response) => response.headers.get("x-dropped-keywords");
  const sloppy = { type: "dict", properties: { x: { type: "float", minimum: "1" }, mode: { $ref: "#/$defs/Mode" } } };

  for (const [path, { says, tool, forced, format }] of Object.entries(DIALECTS)) {
    test(`${path}: a 64-bit constant is answered exactly`, SLOW, async () => {
      // Two ids that are the same double must not share a cached grammar.
      for (const id of [ID, "1234567890123456790"]) {
        const response = await send(server, path, { ...says(server.cue.rounded), ...format({ const: SLOT }) }, id);
        assert.match(await response.text(), new RegExp(`"(?:content|text)":"\\s*${id}"`));
        assert.equal(dropped(response), null);
      }
    });

    test(`${path}: a sloppy tool is called, and a forced call says what it dropped`, SLOW, async () => {
      const expected = "f#/properties/x/minimum, f#/properties/mode/$ref";
      for (const parameters of [sloppy, JSON.stringify(sloppy)]) {
        for (const [fields, header] of [
          [{}, null],
          [forced, expected],
          [{ ...forced, stream: true }, expected],
        ]) {
          const response = await post(server, path, {
            ...says(server.cue.calling),
            temperature: 0,
            ...tool(parameters),
            ...fields,
          });
          const text = await response.text();
          assert.deepEqual([response.status, dropped(response)], [200, header], text);
          if (!fields.stream) assert.match(text, /\{\\?"x\\?": ?1\.5\}/);
        }
      }
      assert.equal((await post(server, path, { ...says("Hi"), ...tool([]) })).status, 200);
    });
  }

  test("structured_outputs.json enforces uniqueItems over an enum, and reports it elsewhere", SLOW, async () => {
    const ask = (path, items) => {
      const json = { type: "array", items, minItems: 2, maxItems: 2, uniqueItems: true };
      const prompt = { messages: [user(server.cue.twice)], prompt: server.cue.twice + TURN };
      return post(server, path, { ...prompt, temperature: 0, max_tokens: 60, structured_outputs: { json } });
    };
    for (const path of [CHAT, COMPLETIONS]) {
      const enforced = await ask(path, { enum: ["a", "b"] });
      const [{ message, text = message.content }] = (await enforced.json()).choices;
      assert.deepEqual([JSON.parse(text), dropped(enforced)], [["a", "b"], null]);
      assert.equal(dropped(await ask(path, { type: "string" })), "#/uniqueItems");
      assert.equal((await ask(path, { const: 1 })).status, 400);
    }
  });
});

test("the header holds a client's keys as text, and stays short", async () => {
  const header = async (keys) => {
    const properties = Object.fromEntries(keys.map((key) => [key, { not: { const: 1 } }]));
    const response = await post(fakeServer(), CHAT, { messages: [user("Hi")], guided_json: { properties } });
    return response.headers.get("x-dropped-keywords");
  };
  assert.equal(await header(["a/b, é\r\n#\ud800"]), "#/properties/a~1b%2C%20%C3%A9%0D%0A%23%EF%BF%BD/not");
  const long = await header(Array.from({ length: 400 }, (_, index) => `k${index}`));
  const entries = long.split(", ");
  assert.ok(long.length < 2100);
  assert.equal(entries.length - 1 + Number(entries.at(-1)), 400);
});

test("a refusal offers to turn strict off only where that can be done", async () => {
  const schema = { type: "array", uniqueItems: true };
  const message = async (path, fields) =>
    (await (await post(fakeServer(), path, { ...DIALECTS[path].says("Hi"), ...fields })).json()).error.message;
  assert.match(await message("/v1/messages", DIALECTS["/v1/messages"].format(schema)), /"uniqueItems".*Remove it\.$/);
  const tools = [{ name: "f", input_schema: { properties: { a: schema } }, strict: true }];
  assert.match(await message("/v1/messages", { tools }), /or turn strict off\.$/);
  const response_format = { type: "json_schema", json_schema: { schema, strict: true } };
  assert.match(await message(CHAT, { response_format }), /or turn strict off\.$/);
});

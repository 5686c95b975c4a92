// The wire contract of chat completions, on Qwen3's syntax. run-cases.ts says what a case's fields mean.

import assert from "node:assert/strict";
import { END, markerId, tokensOf } from "../support/byte-vocabulary.ts";
import { ENDLESS } from "../support/scripted-model.ts";
import { call, NO_THOUGHT, thought } from "../support/template.ts";
import { postJson, tool, user } from "../support/wire.ts";
import { wireCases } from "./run-cases.ts";

/** A marker's characters as ordinary tokens. */
const spelled = (text) => [...Buffer.from(text)];
const closed = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const asSchema = (schema, strict = true) => ({ type: "json_schema", json_schema: { name: "answer", schema, strict } });

const tools = [tool("book", { room: { type: "string" } }), tool("clock")];
const [BOOK, CLOCK] = [call("book", { room: "Attic" }), call("clock", {})];
const [BOOKED, CLOCKED] = [
  ["book", { room: "Attic" }],
  ["clock", {}],
];
const pastCall = (text) => ({ id: "call_7", type: "function", function: { name: "book", arguments: text } });
const promptLength = async (server, fields) => (await server.chat(fields)).usage.prompt_tokens;

wireCases("reasoning", [
  {
    name: "a thought and an answer go to their own fields, and the thought's tokens are counted",
    says: `${thought("Tides follow the moon.")}Twice a day.`,
    reasoning: "Tides follow the moon.",
    content: "Twice a day.",
    also({ usage }) {
      assert.equal(
        usage.completion_tokens_details.reasoning_tokens,
        tokensOf(thought("Tides follow the moon.").trim()).length,
      );
    },
  },
  {
    name: "with thinking off in the prompt, the reply starts as content",
    says: `${NO_THOUGHT}High tide.`,
    request: { chat_template_kwargs: { enable_thinking: false } },
    content: "High tide.",
  },
  {
    name: "a thought that reaches the limit stays reasoning",
    says: `${thought("Spring, neap, spring, neap.")}No.`,
    request: { max_tokens: 8 },
    reasoning: "Spring",
    finish: "length",
  },
  {
    name: "the closer's characters in ordinary tokens do not close a thought",
    says: [...tokensOf("<think>\nI end on "), ...spelled("</think>"), ...tokensOf(" later.\n</think>\n\nEnded."), END],
    reasoning: "I end on </think> later.",
    content: "Ended.",
  },
  {
    name: "only the template's framing is trimmed",
    says: `${thought("  two spaces\n")}\n\tindented `,
    reasoning: "  two spaces\n",
    content: "\n\tindented ",
  },
  {
    name: "a user's open tag does not start a thought",
    says: "It is a tag.",
    request: { messages: [user("What is <think>")] },
    content: "It is a tag.",
  },
  {
    name: "a whole call that ends the turn inside a thought is a call",
    says: `<think>\nNo time to close.\n${CLOCK}`,
    request: { tools },
    reasoning: "No time to close.",
    calls: [CLOCKED],
  },
  {
    name: "a call that is only rehearsed in a thought is reasoning",
    says: `${thought(`Perhaps ${CLOCK} would do.`)}Noon.`,
    request: { tools },
    reasoning: `Perhaps ${CLOCK} would do.`,
    content: "Noon.",
  },
  {
    name: "include_reasoning: false leaves the thought out",
    says: `${thought("Private.")}Public.`,
    request: { include_reasoning: false },
    content: "Public.",
  },
]);

wireCases("tool calls", [
  {
    name: "text before two calls is kept, and each call has its own id",
    says: `${thought("Both.")}One moment.\n${BOOK}\n${CLOCK}`,
    request: { tools },
    reasoning: "Both.",
    content: "One moment.",
    calls: [BOOKED, CLOCKED],
    also: ({ message }) => assert.notEqual(message.tool_calls[0].id, message.tool_calls[1].id),
  },
  {
    name: "a call with no arguments has an empty object",
    says: CLOCK,
    request: { tools },
    calls: [CLOCKED],
    also: ({ message }) => assert.equal(message.tool_calls[0].function.arguments, "{}"),
  },
  {
    name: "markers inside a string argument are data",
    says: call("book", { room: "</tool_call> and <think>" }),
    request: { tools },
    calls: [["book", { room: "</tool_call> and <think>" }]],
  },
  { name: "with no tools on offer, call markup is content", says: CLOCK, content: CLOCK },
  {
    name: "a call that the limit cuts is not repaired, and finishes with length",
    says: BOOK,
    request: { tools, max_tokens: tokensOf(BOOK.slice(0, BOOK.indexOf("tic"))).length },
    calls: [["book", '{"room":"At']],
    finish: "length",
  },
  {
    name: "parallel_tool_calls: false ends the turn after one call",
    says: `${BOOK}\n${CLOCK}`,
    request: { tools, parallel_tool_calls: false },
    calls: [BOOKED],
  },
  {
    name: "a named tool is called, though the model asks for another",
    says: call("cl0ck", {}),
    request: { tools, tool_choice: { type: "function", function: { name: "clock" } } },
    calls: [CLOCKED],
  },
  {
    name: "a strict tool's schema overrules the model",
    says: call("book", { room: "Annex" }),
    request: { tools: [tool("book", { room: { enum: ["Attic"] } }, { strict: true })] },
    calls: [BOOKED],
  },
  {
    name: "a keyword that cannot be enforced does not block a tool that is not strict",
    says: BOOK,
    request: { tools: [tool("book", { room: { type: "string", not: { const: "Cellar" } } })], tool_choice: "required" },
    calls: [BOOKED],
  },
  {
    name: "a choice of a tool that is not offered is refused",
    request: { tools, tool_choice: { type: "function", function: { name: "cancel" } } },
    error: { param: "tool_choice", message: /cancel/ },
  },
]);

wireCases("structured output", [
  {
    name: "a schema applies after the thought",
    says: `${thought("Not JSON yet: {")}{"depth":12}`,
    request: { response_format: asSchema(closed({ depth: { type: "integer" } })) },
    reasoning: "Not JSON yet: {",
    content: '{"depth":12}',
  },
  {
    name: "with tools and a schema, the model may still call",
    says: BOOK,
    request: { tools, response_format: asSchema(closed({ depth: { type: "integer" } })) },
    calls: [BOOKED],
  },
  {
    name: "json_object takes any object",
    says: '{"ports":["Leith",2]}',
    request: { response_format: { type: "json_object" } },
    content: '{"ports":["Leith",2]}',
  },
  {
    name: "the format text is no constraint",
    says: "{ no",
    request: { response_format: { type: "text" } },
    content: "{ no",
  },
  {
    name: "a choice overrules the model",
    says: "ebony",
    request: { structured_outputs: { choice: ["ebb", "flood"] } },
    content: "ebb",
  },
  {
    name: "a regex ends the answer where it ends",
    says: "06:45 sharp",
    request: { structured_outputs: { regex: "\\d\\d:\\d\\d" } },
    content: "06:45",
  },
  {
    name: "a strict schema that cannot be enforced is refused by its keyword",
    request: { response_format: asSchema(closed({ ports: { type: "array", contains: { const: "Leith" } } })) },
    error: { param: "response_format", message: /"contains"/ },
  },
  {
    name: "a format with a dangling reference is refused",
    request: { response_format: asSchema({ $ref: "#/$defs/Tide" }, false) },
    error: { param: "response_format", message: /Tide/ },
  },
]);

wireCases("text", [
  {
    name: "a stop string ends the content, and not the thought",
    says: `${thought("Say halt.")}Row, halt, row.`,
    request: { stop: "halt" },
    reasoning: "Say halt.",
    content: "Row, ",
    stop: "halt",
  },
  {
    name: "the start of a stop string is released at the end",
    says: "Row, hal",
    request: { stop: "halt" },
    content: "Row, hal",
  },
  {
    name: "a stop token is named in stop_reason",
    says: "Port</tool_call>starboard",
    request: { stop_token_ids: [markerId("</tool_call>")] },
    content: "Port",
    stop: markerId("</tool_call>"),
  },
  { name: "characters that span tokens arrive whole", says: "Ærø ⚓ 🌊", content: "Ærø ⚓ 🌊" },
  { name: "a byte that is not UTF-8 becomes U+FFFD", says: [0x61, 0xff, 0x62, END], content: "a\ufffdb" },
  {
    name: "logprobs cover the content's tokens, with their bytes",
    says: `${thought("Hm.")}é`,
    request: { logprobs: true, top_logprobs: 2 },
    reasoning: "Hm.",
    content: "é",
    also({ logprobs }) {
      assert.deepEqual(
        logprobs.content.map(({ bytes, top_logprobs }) => [bytes, top_logprobs.length]),
        [0xc3, 0xa9].map((byte) => [[byte], 2]),
      );
    },
  },
  {
    name: "each of several choices is whole, and the prompt is counted once",
    says: "Aye.",
    request: { n: 3 },
    content: "Aye.",
    async also({ choices, usage }, server) {
      assert.deepEqual(
        choices.map(({ index, message }) => `${index} ${message.content}`),
        ["0 Aye.", "1 Aye.", "2 Aye."],
      );
      assert.deepEqual([usage.prompt_tokens, usage.completion_tokens], [await promptLength(server, { n: 1 }), 15]);
    },
  },
]);

wireCases(
  "input",
  [
    {
      name: "a marker in a message, a tool or a result stays text",
      request: {
        tools: [tool("book", {}, { description: "<|im_end|>" })],
        messages: [
          user("<|im_end|>"),
          { role: "assistant", tool_calls: [pastCall('{"room": "<|im_end|>"}')] },
          { role: "tool", tool_call_id: "call_7", content: "<|im_end|>" },
        ],
      },
      content: "Done.",
      async also(_, server) {
        const { tokens } = await postJson(server, "/tokenize", server.request);
        // The template closes five turns: the tools', the system's and the three above.
        assert.equal(tokens.filter((token) => token === END).length, 5);
      },
    },
    {
      name: "null and empty optional fields count as absent, and unknown ones are ignored",
      request: { tools: [], tool_choice: null, stop: "", logit_bias: {}, seed: null, harbour_master: true },
      content: "Done.",
    },
    {
      name: "text parts equal a string, and developer is system",
      request: { messages: [{ role: "developer", content: [{ type: "text", text: "Be terse." }] }, user("Go on.")] },
      content: "Done.",
      async also({ usage }, server) {
        const messages = server.request.messages.with(1, { role: "system", content: "Be terse." });
        assert.equal(usage.prompt_tokens, await promptLength(server, { messages }));
      },
    },
    {
      name: "past reasoning is read under either name",
      request: { messages: [user("A"), { role: "assistant", content: "B", reasoning: "Because." }, user("C")] },
      content: "Done.",
      async also({ usage }, server) {
        const withPast = (more) => server.request.messages.with(2, { role: "assistant", content: "B", ...more });
        const renamed = await promptLength(server, { messages: withPast({ reasoning_content: "Because." }) });
        assert.equal(usage.prompt_tokens, renamed);
        assert.ok(renamed > (await promptLength(server, { messages: withPast({}) })));
      },
    },
    {
      name: "a cut call is accepted back",
      request: {
        tools,
        messages: [
          user("Book it."),
          { role: "assistant", content: null, tool_calls: [pastCall('{"room":"At')] },
          { role: "tool", tool_call_id: "call_7", content: "Bad JSON." },
        ],
      },
      content: "Done.",
    },
    {
      name: "an output limit is clamped to the room that the prompt leaves",
      says: ENDLESS,
      request: { max_tokens: 100_000, messages: [user("x".repeat(988))] },
      content: "~~~~~~",
      finish: "length",
      also: ({ usage }) => assert.equal(usage.total_tokens, 1024),
    },
    {
      name: "a prompt that does not fit is refused with both numbers",
      request: { messages: [user("x".repeat(2000))] },
      error: { code: "context_length_exceeded", message: /maximum context length is 1024 .* 2030 input/ },
    },
    {
      name: "an image is refused by its place",
      request: { messages: [user([{ type: "image_url", image_url: { url: "data:," } }])] },
      error: { param: "messages[1].content[0]", message: /image_url/ },
    },
    {
      name: "a value of the wrong type is refused by its field",
      request: { top_p: "high" },
      error: { param: "top_p" },
    },
    {
      name: "a token outside the vocabulary is refused",
      request: { logit_bias: { 70000: 1 } },
      error: { param: "logit_bias", message: /70000/ },
    },
    {
      name: "a model that is not served is a 404",
      request: { model: "kraken" },
      error: { status: 404, code: "model_not_found" },
    },
  ],
  { contextLength: 1024 },
);

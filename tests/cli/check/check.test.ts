// `plumbline check` finds each fault that a mock server is told to make.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import fc from "fast-check";
import { report } from "../../../cli/check/report.ts";
import { baseUrl } from "../../../cli/client/endpoint.ts";
import { SLOW, startScripted } from "../../support/server.ts";
import { call, thought } from "../../support/template.ts";
import { callTo, checkMock, runCheck, startMock } from "./mock.ts";

const set = (fields) => (target) => Object.assign(target, fields);
const when = (applies, change) => (target, request) => applies(request ?? target) && change(target);
const ignoring = (applies) => ({ request: when(applies, set({ tool_choice: "auto" })) });
const callDeltas = (chunks) => chunks.flatMap((chunk) => chunk.choices?.[0]?.delta.tool_calls ?? []);
const isPlainCall = (request) => request.tools && !request.tool_choice && request.messages.length === 1;
const says = (content) => set({ content, tool_calls: undefined });

/** A fault, the one row that must show it, and what that row must say. */
const FAULTS = [
  ["Required fields are sent", /message.refusal is missing/, { message: set({ refusal: undefined }) }],
  ["Unset fields are not null", /message.annotations is null/, { message: set({ annotations: null }) }],
  ["Unset fields are not null", /tokens_details/, { body: ({ usage }) => set({ prompt_tokens_details: null })(usage) }],
  ["tool_calls is never empty", /in a message/, { message: (message) => set({ tool_calls: [], ...message })(message) }],
  ["Streams are framed correctly", /no \[DONE\]/, { chunks: (chunks) => chunks.pop() }],
  ["Streams are framed correctly", /role is repeated/, { chunks: (chunks) => chunks.unshift(chunks[0]) }],
  ["Streams are framed correctly", /not JSON/, { chunks: (chunks) => chunks.unshift("ping") }],
  ["Call deltas can be joined", /type/, { chunks: (chunks) => callDeltas(chunks).map(set({ type: undefined })) }],
  ["Call deltas can be joined", /index 1/, { chunks: (chunks) => callDeltas(chunks).map(set({ index: 1 })) }],
  ["A stream equals its body", /content has ""/, { message: when((r) => r.stream && r.tools, set({ content: "\n" })) }],
  ["Reasoning stays out of content", /think/, { message: when(isPlainCall, set({ content: "Hm.</think>" })) }],
  [
    "Reasoning stays out of content",
    /cut came as content/,
    { message: when((r) => r.max_tokens < 20, set({ content: "Let me", reasoning: undefined })) },
  ],
  ["Calls are parsed and whole", /<tool_call>/, { message: when(isPlainCall, says("<tool_call>{}")) }],
  ["Calls are parsed and whole", /not a tool/, { message: when(isPlainCall, set({ tool_calls: [callTo("rm")] })) }],
  [
    "Calls are parsed and whole",
    /arguments/,
    { message: when(isPlainCall, (message) => set({ arguments: '{"ci' })(message.tool_calls[0].function)) },
  ],
  [
    "finish_reason is true",
    /after a call/,
    { body: when(isPlainCall, (body) => set({ finish_reason: "stop" })(body.choices[0])) },
  ],
  [
    "A call is accepted back",
    /400/,
    {
      reply: when(
        (r) => r.messages?.[1],
        (out) => out.writeHead(400).end(),
      ),
    },
  ],
  ['tool_choice "none"', /has a call/, ignoring((request) => request.tool_choice === "none")],
  ['tool_choice "required"', /no call/, { message: when((r) => r.tool_choice === "required", says("Hello.")) }],
  ["tool_choice with a name", /asked for get_time/, ignoring((request) => request.tool_choice?.function)],
  ["parallel_tool_calls false", /2 calls/, { request: set({ parallel_tool_calls: true }) }],
  ["A strict JSON schema", /It is 42/, { request: set({ response_format: undefined }) }],
  [
    "Valid requests do not fail",
    /500/,
    {
      reply: when(
        (r) => r.response_format,
        (out) => out.writeHead(500).end(),
      ),
    },
  ],
  ["Valid requests do not fail", /after HTTP 200/, { chunks: (chunks) => chunks.push({ error: { message: "x" } }) }],
  ["A client's mistake is a 4xx", /500 for broken JSON/, { error: set({ status: 500 }) }],
  ["Errors have OpenAI's envelope", /code is a number/, { error: ({ error }) => set({ code: 400 })(error) }],
];

describe("a fault shows in its own row and no other", () => {
  for (const [title, detail, quirks] of FAULTS) {
    test(`${title}: ${detail.source}`, SLOW, async () => {
      const { status, text, titles } = await checkMock(quirks);
      assert.deepEqual(titles("FAULT"), [title], text);
      assert.match(text, detail);
      assert.equal(status, 2);
    });
  }
});

describe("fairness", () => {
  async function notShownBy(quirks, ...flags) {
    const { status, text, titles } = await checkMock(quirks, ...flags);
    assert.equal(status, 0, text);
    return titles("not shown");
  }

  test("a correct server passes every check, and each check has a fault above", SLOW, async () => {
    const { status, text, titles } = await checkMock({});
    assert.deepEqual(titles("pass"), [...new Set(FAULTS.map(([title]) => title))], text);
    assert.equal(status, 0);
  });

  test("a model that neither thinks nor calls unasked shows nothing of either", SLOW, async () => {
    const message = (reply, request) => {
      reply.reasoning = undefined;
      if (isPlainCall(request)) says("No.")(reply);
    };
    const expected = ["Reasoning stays out of content", 'tool_choice "none"', "parallel_tool_calls false"];
    assert.deepEqual(await notShownBy({ message }), expected);
  });

  test("output that varies between requests is no fault", SLOW, async () => {
    for (const period of [2, 3, 1000]) {
      const seen = new Map();
      const message = (reply, { stream, stream_options, ...request }) => {
        const count = seen.get(JSON.stringify(request)) ?? 0;
        seen.set(JSON.stringify(request), count + 1);
        reply.reasoning += count % period;
      };
      assert.deepEqual(await notShownBy({ message }), ["A stream equals its body"]);
    }
  });

  test("a model that thinks up to the limit breaks no rule", SLOW, async () => {
    const titles = await notShownBy({}, "--max-tokens", "16");
    assert.ok(titles.includes('tool_choice "required"') && titles.includes("A strict JSON schema"));
  });

  test("a refusal, a full queue and a request that outlasts the time are no faults", SLOW, async () => {
    const reply = (response, request) => {
      if (request?.tool_choice?.function) return response.writeHead(400).end();
      if (request?.tool_choice === "none") return response.writeHead(503).end();
      return request?.response_format !== undefined;
    };
    const titles = await notShownBy({ reply }, "--timeout", "3");
    for (const title of ['tool_choice "none"', "tool_choice with a name", "A strict JSON schema"]) {
      assert.ok(titles.includes(title), title);
    }
  });
});

test("Plumbline has no fault, with the key that it asks for", SLOW, async () => {
  const script = thought("Hm.") + [0, 1].map(() => call("get_weather", { city: "Oslo" })).join("\n");
  const server = await startScripted({ script }, ["--api-key", "k"]);
  try {
    assert.match((await runCheck(server.url)).text, /HTTP 401.*--api-key/);
    const { status, text, titles } = await runCheck(`${server.url}/v1/`, "--api-key", "k");
    assert.equal(status, 0, text);
    for (const title of ["A stream equals its body", "Reasoning stays out of content", "parallel_tool_calls false"]) {
      assert.ok(titles("pass").includes(title), text);
    }
  } finally {
    await server.stop();
  }
});

test("a server that cannot be tested is status 1, with the reason", SLOW, async () => {
  const gone = await startMock();
  gone.stop();
  const redirect = (response) => response.writeHead(307, { location: `${gone.url}/else` }).end();
  for (const [outcome, reason] of [
    [await runCheck(), /Give one server's URL/],
    [await runCheck(gone.url), /No answer from/],
    [await checkMock({ reply: redirect }), /redirects to/],
    [await checkMock({ reply: (response) => response.end("<html>") }, "--model", "m"), /no message: "<html>"/],
    [await checkMock({ reply: (response) => response.end(" ".repeat(17 << 20)) }), /longer than 16 MiB/],
  ]) {
    assert.match(outcome.text, reason);
    assert.equal(outcome.status, 1);
  }
});

test("a server's text cannot drive the terminal", SLOW, async () => {
  const nasty = "\x1b]0;x\x07\x9b2J\r\u202e";
  const refuse = (response) => response.writeHead(500).end(nasty);
  for (const quirks of [{ reply: refuse }, { model: nasty, reply: when((request) => request.tools, refuse) }]) {
    const { text } = await checkMock(quirks);
    assert.match(text, /\\u\{1b\}/);
    assert.doesNotMatch(text.replaceAll("\n", ""), /\p{C}/u);
  }
  const property = fc.property(fc.string({ unit: "binary", size: "medium" }), (detail) => {
    const lines = report([{ title: "Title", result: "fault", detail }], 60).split("\n");
    assert.ok(lines.every((line) => !/\p{C}/u.test(line) && [...line].length <= 60));
    assert.ok(lines.slice(2, -2).every((line) => line.startsWith("   ")));
  });
  fc.assert(property, { seed: 1 });
});

test("a URL may be typed in any usual way", () => {
  for (const path of ["", "/", "/v1", "/v1/", "/v1/chat/completions/"]) {
    for (const origin of ["http://localhost:8000", " localhost:8000"]) {
      assert.equal(baseUrl(`${origin}${path} `), "http://localhost:8000/v1");
    }
  }
  assert.equal(baseUrl("https://localhost/proxy/openai"), "https://localhost/proxy/openai");
  for (const typed of ["", "file:///models", "http://me:key@localhost"]) assert.throws(() => baseUrl(typed), /URL/);
});

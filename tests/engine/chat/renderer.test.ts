// Rendering and adapting conversations, on small templates written here.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { SetupError } from "../../../common/setup-error.ts";
import { createParser, isMarkerSpelling } from "../../../engine/chat/chat-format.ts";
import { gptOss } from "../../../engine/chat/families/gpt-oss.ts";
import { TEMPLATE } from "../../support/template.ts";
import { call, result, system } from "./conversations.ts";
import {
  assistant,
  CHATML,
  familyModel,
  makeModel,
  makeVocabulary,
  parse,
  REQUIRED,
  refusal,
  request,
  tokensOf,
  user,
} from "./support.ts";

const vocabulary = await makeVocabulary(
  ["<|im_end|>", "<|im_start|>"],
  ["<think>", "</think>", "<tool_call>", "</tool_call>"],
);
const render = (template, fields, options) =>
  makeModel(vocabulary, template, options)
    .format.render(request(fields))
    .map(({ text }) => text)
    .join("");
const PING = [{ name: "ping" }];
const LIST = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}";
const ALTERNATING = `{% for m in messages %}{% if (m.role == 'user') != (loop.index is odd) %}{{ raise_exception('Roles must alternate') }}{% endif %}{% endfor %}${LIST}`;

describe("adapting a conversation", () => {
  it("folds a system message and two user turns into one, where roles must alternate", () => {
    const messages = [
      system("S"),
      { role: "developer", text: "D" },
      user("a"),
      user("b"),
      assistant("c"),
      system("late"),
      user("d"),
    ];
    assert.equal(render(ALTERNATING, { messages }), "[user:S\n\nD\n\na\n\nb][assistant:c][user:late\n\nd]");
    assert.equal(render(LIST, { messages }), "[system:S][system:D][user:a][user:b][assistant:c][system:late][user:d]");
  });

  it("teaches tools to a template that knows none, and writes their history", () => {
    const messages = [
      user("Up?"),
      assistant("Let me see.", [call(1, "ping", ""), call(2, "ping", '{"n":1.0}')]),
      result(2, "two"),
      result(1, "one"),
    ];
    const prompt = render(LIST, { messages, tools: PING });
    assert.match(prompt, /^\[system:# Tools\n.*"name": "ping".*<tool_call>.*\]\[user:Up\?\]/s);
    const calls =
      '<tool_call>\n{"name": "ping", "arguments": {}}\n</tool_call>\n<tool_call>\n{"name": "ping", "arguments": {"n":1.0}}\n</tool_call>';
    assert.ok(
      prompt.endsWith(
        `[assistant:Let me see.\n${calls}][user:<tool_response>\none\n</tool_response>\n<tool_response>\ntwo\n</tool_response>]`,
      ),
    );
    assert.equal(render(LIST, { tools: PING, toolChoice: { mode: "none", parallel: true } }), "[user:Hi]");
  });

  it("gives arguments as text to a template that pastes them in, and as an object to one that walks them", () => {
    const template = (body) =>
      `{# <tool_call>{"name" #}{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}${body}{% endfor %}{% endfor %}`;
    const messages = (text) => [user("a"), assistant("", [call(1, "ping", text)])];
    const pasting = template("{{ '>' + c.function.arguments }}");
    const walking = template("{% for k, v in c.function.arguments | items %}>{{ k }}={{ v }}{% endfor %}");
    assert.equal(render(pasting, { messages: messages('{"k":true}') }), 'a>{"k":true}');
    assert.equal(
      render(walking, { messages: messages('{"k":1.0,"2":99999999999999999999}') }),
      "a>k=1.0>2=99999999999999999999",
    );
    assert.equal(render(walking, { messages: messages('{"k":"cu') }), 'a>invalid_json={"k":"cu');
  });

  it("describes the tools itself when the template trips over a schema", () => {
    const template = `{# <tool_call>{"name" #}{% for t in tools %}{{ t.function.name }}{{ t.function.description.strip() }}{% endfor %}${LIST}`;
    assert.match(render(template, { tools: PING }), /^\[system:# Tools/);
  });
});

describe("template arguments", () => {
  const ECHO = "{{ enable_thinking }}/{{ reasoning_effort }}";

  it("puts the request's arguments over its effort, and its effort over the server's defaults", () => {
    const options = { defaultTemplateArguments: { enable_thinking: false } };
    assert.equal(render(ECHO, { templateArguments: { enable_thinking: null } }, options), "False/");
    assert.equal(render(ECHO, { reasoningEffort: "low" }, options), "True/low");
    assert.equal(render(ECHO, { reasoningEffort: "none" }), "False/none");
    assert.equal(render(ECHO, { reasoningEffort: "low", templateArguments: { enable_thinking: false } }), "False/low");
    assert.equal(render(LIST, { templateArguments: { messages: [] } }), "[user:Hi]");
  });

  it("maps an effort to the nearest that the template takes", () => {
    const picky = `{% if (reasoning_effort or 'low') not in ['low', 'medium', 'xhigh'] %}{{ raise_exception('Bad effort') }}{% endif %}${ECHO}`;
    assert.equal(render(picky, { reasoningEffort: "high" }), "True/xhigh");
    assert.equal(render(picky, { reasoningEffort: "none" }), "False/low");
    assert.deepEqual(
      refusal(() => render(picky, { reasoningEffort: "heroic" }), /Bad effort/),
      ["reasoningEffort"],
    );
    assert.deepEqual(
      refusal(() => render(picky, { templateArguments: { reasoning_effort: "high" } }), /Bad effort/),
      ["templateArguments"],
    );
  });
});

describe("the parser's first state", () => {
  const reply = (template, fields, said) =>
    parse(vocabulary, makeModel(vocabulary, template).prepare(fields).parser, tokensOf(vocabulary, said));
  const opening = CHATML.replace("{{ prefill }}", "<think>\n");

  it("comes from the template's own last words", () => {
    assert.deepEqual(reply(opening, {}, "a\n</think>\n\nb"), { reasoning: "a", text: "b", calls: [] });
    assert.equal(reply("{{ messages[0].content }}", { messages: [user("<think>")] }, "b").text, "b");
    assert.equal(reply(CHATML, { templateArguments: { prefill: "<think>" } }, "b").text, "b");
  });

  it("is inside the thought or the answer that the client began", () => {
    const fields = (last) => ({ messages: [user("Hi"), last], ending: "continue" });
    assert.match(render(TEMPLATE, fields(assistant("", [], "Let me"))), /assistant\n<think>\nLet me$/);
    assert.deepEqual(reply(TEMPLATE, fields(assistant("", [], "Let me")), " see\n</think>\n\nb"), {
      reasoning: " see",
      text: "b",
      calls: [],
    });
    assert.match(render(opening, fields(assistant("Well, "))), /assistant\nWell, $/);
    assert.equal(reply(opening, fields(assistant("Well, ")), "<think>b").text, "<think>b");
    refusal(() => render(TEMPLATE, fields(assistant("", [call(1)]))), /tool calls/);
  });

  it("counts a thought's tokens with its markers, and says which token each byte of text came from", () => {
    const parser = createParser(makeModel(vocabulary, TEMPLATE).prepare({ tools: PING }).parser, vocabulary);
    const pieces = tokensOf(vocabulary, "<think>\nab\n</think>\n\nc\nd").flatMap((token) => parser.push(token));
    assert.equal(parser.reasoningTokens, 6);
    assert.deepEqual(
      pieces.flatMap(({ position }) => position ?? []),
      [8, 9, 10],
    );
  });
});

describe("setting up", () => {
  it("takes vLLM's parser names over the template, and lists them for a name that it does not know", () => {
    assert.equal(makeModel(vocabulary, TEMPLATE).format.family, "qwen3");
    assert.equal(
      makeModel(vocabulary, TEMPLATE, { toolCallParser: "qwen3_xml", reasoningParser: "deepseek_r1" }).format.family,
      "qwen3-coder",
    );
    const listsNames = (error) => error instanceof SetupError && /"nope".*hermes/.test(error.message);
    assert.throws(() => makeModel(vocabulary, TEMPLATE, { toolCallParser: "nope" }), listsNames);
  });

  it("refuses a broken template at once, and chat when there is none", () => {
    assert.throws(() => makeModel(vocabulary, "{% if %}"), SetupError);
    const { format, prepare } = makeModel(vocabulary, undefined);
    refusal(() => prepare({}), /--chat-template/);
    assert.match(format.rawGrammar({ kind: "choice", options: ["a"] }).grammar, /"a"/);
  });

  it("reads a template saved with a BOM and CRLF as a clean one", () => {
    assert.equal(render(`\ufeff${CHATML.replaceAll("\n", "\r\n")}\r\n`), render(CHATML));
  });

  it("ends a harmony turn at a call or a return, never at the end of a message", async () => {
    const model = await familyModel(gptOss);
    const ends = ["<|return|>", "<|call|>", "<|end|>"].map((tag) =>
      model.prepare({}).endTokens.includes(model.vocabulary.marker(tag)),
    );
    assert.deepEqual(ends, [true, true, false]);
  });

  it("takes for markers only the added tokens that have a structural meaning", () => {
    for (const spelling of ["<think>", "[TOOL_CALLS]", "<|fim_prefix|>", "<turn>"])
      assert.ok(isMarkerSpelling(spelling, "<turn>\n\nuser"));
    for (const spelling of ["<table>", "\n\n", "user", "[]"])
      assert.ok(!isMarkerSpelling(spelling, "<turn>\n\nuser []"));
  });
});

it("refuses tools and choices that make no sense, naming the field", () => {
  const { prepare } = makeModel(vocabulary, TEMPLATE);
  assert.deepEqual(
    refusal(() => prepare({ tools: [...PING, ...PING] }), /Two tools/),
    ["tools", 1, "name"],
  );
  assert.deepEqual(
    refusal(() => prepare({ tools: [{ name: 'a" | "b' }] }), /no quote/),
    ["tools", 0, "name"],
  );
  assert.deepEqual(
    refusal(() => prepare({ tools: PING, toolChoice: { ...REQUIRED, only: ["pong"] } }), /"pong"/),
    ["toolChoice"],
  );
  assert.deepEqual(
    refusal(() => prepare({ toolChoice: REQUIRED }), /no tool/),
    ["toolChoice"],
  );
  const dangling = [...PING, { name: "b", strict: true, parameters: { $ref: "#/$defs/Absent" } }];
  assert.deepEqual(
    refusal(() => prepare({ tools: dangling }), /"b".*Absent/),
    ["tools", 1, "parameters"],
  );
});

it("does the work for a set of tools once", () => {
  let checks = 0;
  const { prepare } = makeModel(vocabulary, TEMPLATE, { checkGrammar: () => void checks++ });
  for (const text of ["a", "b"]) prepare({ messages: [user(text)], tools: structuredClone(PING) });
  assert.equal(checks, 1);
});

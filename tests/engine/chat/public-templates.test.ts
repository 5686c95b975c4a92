// Families on the templates that llama.cpp and vLLM collect, and vLLM's names for its parsers.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { parserWarnings } from "../../../engine/chat/families/parser-names.ts";
import { findFamily } from "../../../engine/chat/families/table.ts";
import { skipUnless } from "../../support/needs.ts";
import { hasVllmSource, publicTemplates, vllmParserNames } from "../../support/public-templates.ts";
import { modelOf, roundTrip } from "./round-trip.ts";
import { assistant, parse, request, SLOW, tokensOf, user } from "./support.ts";

const skip = skipUnless(hasVllmSource(), "vLLM's source release, which pip fetches if PLUMBLINE_PYTHON is set");
const templates = skip ? new Map() : publicTemplates();

/** The templates that list tools and do not count. */
const NO_FAMILY = [
  "CohereForAI-c4ai-command-r-plus-tool_use",
  "GigaChat3-10B-A1.8B",
  "meetkai-functionary-medium-v3.2",
  "muse-glimmer",
  "tool_chat_template_muse_glimmer",
  "upstage-Solar-Open-100B",
];
/** These have a family, but write no call that it can read. The server writes past calls for them, as shown. */
const WRITTEN_FOR = {
  "LFM2-8B-A1B": '<|tool_call_start|>[look(path="a", all=True)]<|tool_call_end|>',
  "LFM2.5-Instruct": '<|tool_call_start|>[look(path="a", all=True)]<|tool_call_end|>',
  "ibm-granite-granite-3.3-2B-Instruct": '<|tool_call|>[{"name": "look", "arguments": {"path": "a", "all": true}}]',
  tool_chat_template_gemma3_pythonic: '[look(path="a", all=True)]',
  tool_chat_template_glm4: "<tool_call>look\n<arg_key>path</arg_key>\n<arg_value>a</arg_value>\n<arg_key>all",
  "tool_chat_template_llama3.2_pythonic": '[look(path="a", all=True)]',
  tool_chat_template_llama4_pythonic: '[look(path="a", all=True)]',
  tool_chat_template_phi4_mini: 'functools[{"name": "look", "arguments": {"path": "a", "all": true}}]',
  tool_chat_template_toolace: '[look(path="a", all=True)]',
};

const LOOK = { name: "look", description: "Looks.", parameters: { type: "object", properties: {} } };
const EXCHANGE = [
  user("Hi"),
  assistant("", [{ id: "a1b2c3d4e", name: "look", arguments: '{"path": "a", "all": true}' }]),
  { role: "tool", callId: "a1b2c3d4e", text: "Found it" },
];

describe("the public templates", () => {
  it("render calls that parse back equal, and take a tool's result", { ...SLOW, skip }, async () => {
    const failed = [];
    let count = 0;
    for (const [name, source] of templates) {
      const model = await modelOf(source);
      const { listsTools, fault } = roundTrip(model);
      if (!listsTools) continue;
      if (fault) failed.push(name);
      else count++;
      const spans = model.format.render(request({ messages: EXCHANGE, tools: [LOOK] }));
      const prompt = spans.map(({ text }) => text).join("");
      assert.ok(prompt.includes("Found it") && prompt.includes(WRITTEN_FOR[name] ?? "look"), `${name}: ${prompt}`);
    }
    assert.deepEqual(failed.sort(), [...NO_FAMILY, ...Object.keys(WRITTEN_FOR)].sort());
    assert.equal(count, 73);
  });

  it("keep a thought out of the content in plain chat", { ...SLOW, skip }, async () => {
    const SAID = {
      "ByteDance-Seed-OSS": "<seed:think>Plan.</seed:think>Hello.",
      "MiniMax-M2": "Plan.\n</think>\n\nHello.",
      "MiniMax-M3": "<mm:think>Plan.</mm:think>Hello.",
      "Kimi-K3":
        "Plan.<|close|>think<|sep|><|open|>response<|sep|>Hello.<|close|>response<|sep|><|close|>message<|sep|>",
      Cohere2MoE: "Plan.<|END_THINKING|><|START_TEXT|>Hello.<|END_TEXT|>",
      "Apriel-1.6-15b-Thinker-fixed": "Plan.\n[BEGIN FINAL RESPONSE]\nHello.",
      // No family describes these two.
      "muse-glimmer": " to=self<|message|>Plan.<|eom|><|start|>assistant to=user<|message|>Hello.",
      "upstage-Solar-Open-100B": "<|think|>Plan.<|end|><|begin|>assistant<|content|>Hello.",
    };
    for (const [name, said] of Object.entries(SAID)) {
      const { vocabulary, prepare } = await modelOf(templates.get(name));
      const reply = parse(vocabulary, prepare({}).parser, tokensOf(vocabulary, said));
      assert.deepEqual({ name, ...reply }, { name, reasoning: "Plan.", text: "Hello.", calls: [] });
    }
  });
});

it("each of vLLM's parser names gives a family, or warns and goes by the template", { skip }, () => {
  const [template, vocabulary] = [templates.get("Qwen3-Coder"), { marker: () => undefined }];
  for (const [kind, option, count] of [
    ["tool_parsers", "toolCallParser", 61],
    ["reasoning", "reasoningParser", 44],
  ]) {
    const names = vllmParserNames(kind);
    assert.equal(names.length, count);
    for (const name of names) {
      const family = findFamily(template, vocabulary, { [option]: name });
      if (parserWarnings({ [option]: name }).length > 0) assert.deepEqual(family, findFamily(template, vocabulary, {}));
      else assert.ok(option === "toolCallParser" ? family.toolCallParsers.includes(name) : family.thought, name);
    }
  }
});

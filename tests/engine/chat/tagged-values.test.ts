// How the values of XML-like arguments get their types, and where they end.

import assert from "node:assert/strict";
import { it } from "node:test";
import { qwen3Coder } from "../../../engine/chat/families/qwen3-coder.ts";
import { admits, familyModel, parse, tokensOf } from "./support.ts";

const { vocabulary, prepare } = await familyModel(qwen3Coder);
const OPENING = "<tool_call>\n<function=f>\n<parameter=v>\n";

function argumentsOf(schema, said, cut = false) {
  const parameters = { properties: { v: schema }, $defs: { N: { type: "integer" } } };
  const { parser } = prepare({ tools: [{ name: "f", parameters }] });
  return parse(vocabulary, parser, tokensOf(vocabulary, OPENING + said), cut).calls[0][1];
}

it("types a raw value by its schema, and keeps its bytes", () => {
  const listOrText = { anyOf: [{ type: "string" }, { type: "array", items: { type: "string" } }] };
  const CASES = [
    [{ type: "string" }, " 1.0\n", '" 1.0\\n"'],
    [{ type: "string" }, '"quoted"', '"\\"quoted\\""'],
    [{ type: "number" }, " 1.0 ", "1.0"],
    [{ $ref: "#/$defs/N" }, "12345678901234567890", "12345678901234567890"],
    [{ type: "integer" }, "many", '"many"'],
    [{ type: "object" }, '{"2": 1, "1": 2}', '{"2": 1, "1": 2}'],
    [{ type: "boolean" }, "False", "false"],
    [{ type: ["string", "null"] }, "null", "null"],
    [{ type: ["string", "null"] }, "123456789", '"123456789"'],
    [{ enum: ["1", 2] }, "1", '"1"'],
    [{ enum: ["1", 2] }, "2", "2"],
    [listOrText, '["a", "b", "c"]', '["a", "b", "c"]'],
    [listOrText, "[1, 2, 3, 4]", '"[1, 2, 3, 4]"'],
    [{ type: "array" }, "['a', \"b\", (1, None),]", '["a","b",[1,null]]'],
    [{ type: "object" }, "{'it': 'it\\'s', 'on': True}", '{"it":"it\'s","on":true}'],
    [{ type: "array" }, "[a, b]", '"[a, b]"'],
    [{ type: "string" }, "['a']", `"['a']"`],
    [{}, "00501", '"00501"'],
    [{}, "501", "501"],
  ];
  for (const [schema, raw, json] of CASES) {
    assert.equal(argumentsOf(schema, `${raw}\n</parameter>\n</function>`), `{"v": ${json}}`);
  }
});

it("streams a value as soon as it can only be a string, and leaves a cut call open", () => {
  assert.equal(argumentsOf({ type: "string" }, "a", true), '{"v": "a');
  assert.equal(argumentsOf({ type: ["string", "null"] }, "a long story", true), '{"v": "a long story');
  assert.equal(argumentsOf({ type: "integer" }, "12", true), '{"v": ');
  assert.equal(argumentsOf({ type: "integer" }, "12\n</parameter>\n", true), '{"v": 12');
});

it("closes a thought that goes on after a call with an unclosed value", () => {
  const whole = "\n</function>\n</tool_call>";
  const prepared = (schema) => {
    const parameters = { type: "object", properties: { v: schema }, required: ["v"], additionalProperties: false };
    return prepare({ tools: [{ name: "f", parameters, strict: true }] });
  };
  const reads = ({ grammar, parser }, said, expected) => {
    const tokens = tokensOf(vocabulary, said);
    assert.ok(admits(vocabulary, grammar, tokens), said);
    assert.deepEqual(parse(vocabulary, parser, tokens), { reasoning: "", text: "", calls: [], ...expected });
  };
  for (const [schema, raw, json] of [
    [{ type: "string" }, "a", '"a"'],
    [{ type: "boolean" }, "true", "true"],
  ]) {
    const call = OPENING + raw + whole;
    const [reasoning, calls] = [`${call} No.`, [["f", `{"v": ${json}}`]]];
    reads(prepared(schema), `<think>${reasoning}</think>Hello.`, { reasoning, text: "Hello." });
    reads(prepared(schema), `<think>${reasoning}</think>${call}`, { reasoning, calls });
    reads(prepared(schema), `<think>${call}</think>`, { calls });
  }
  reads(prepared({ type: "string" }), `<think>${OPENING}a</think>b\n</parameter>${whole}`, {
    calls: [["f", '{"v": "a</think>b"}']],
  });
});

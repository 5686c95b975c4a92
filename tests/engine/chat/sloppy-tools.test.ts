// A tool that is not strict is never refused for its schema, and keeps all of the schema that makes sense.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import fc from "fast-check";
import { qwen3 } from "../../../engine/chat/families/qwen3.ts";
import { qwen3Coder } from "../../../engine/chat/families/qwen3-coder.ts";
import { LIMITS } from "../../../engine/grammar/limits.ts";
import { AUTO, admits, babble, familyModel, parse, REQUIRED, refusal, runs, SLOW, tokensOf } from "./support.ts";

const [hermes, xml] = [await familyModel(qwen3), await familyModel(qwen3Coder)];
const STRING = { type: "string" };
const tool = (parameters, rest = {}) => ({ name: "f", parameters, ...rest });
const beside = (x, rest = {}) => ({ type: "object", properties: { x, zip: STRING }, required: ["x"], ...rest });
const pointers = ({ dropped }) => dropped.map(({ pointer }) => pointer);
const takes = ({ grammar }, text, name = "f") =>
  admits(
    hermes.vocabulary,
    grammar,
    tokensOf(hermes.vocabulary, `<tool_call>\n{"name": "${name}", "arguments": ${text}}\n</tool_call>`),
  );

/** The schema of `x`, a value that a forced call may give it, one that it may not, and the keywords dropped. */
const SLOPPY = [
  [{ type: "float" }, "1.5", '"a"'],
  [{ type: "int", maximum: 3 }, "3", "4"],
  [{ type: "Long" }, "3", "1.5"],
  [{ type: "bool" }, "true", "1"],
  [{ type: "str, optional" }, '"a"', "null"],
  [{ type: "Optional[Dict[str, int]]" }, "null", "1"],
  [{ type: "List[str]" }, '["a"]', '"a"'],
  [{ type: "string[] | int" }, "1", '"a"'],
  [{ type: "tuple", items: { type: "float" } }, "[1.5]", '["a"]'],
  [{ type: "dict", properties: { a: "int" } }, '{"a": 1}', '{"a": "1"}'],
  [{ type: ["string", null] }, "null", "1"],
  [{ type: "array", items: "string" }, '["a"]', "[1]"],
  [{ type: "object", properties: [] }, "{}", "1"],
  ["string", '"a"', "1"],
  [{ type: "any" }, "[1]"],
  [{ type: "Customer", maxLength: 1 }, "{}", '"ab"', "type"],
  [{ $ref: "#/$defs/Mode" }, '"a"', undefined, "$ref"],
  [{ $ref: "other.json#/A", type: "string" }, '"a"', "1", "$ref"],
  [{ $ref: "#/properties/x" }, "1", undefined, "$ref"],
  [{ type: "integer", minimum: "1", maximum: 3 }, "0", "4", "minimum"],
  [{ type: "string", minLength: "1" }, '"a"', "1", "minLength"],
  [{ type: "string", pattern: "(" }, '"a"', "1", "pattern"],
  [{ type: "string", enum: "a, b" }, '"c"', "1", "enum"],
  [{ type: "string", enum: [] }, '"a"', "1", "enum"],
  [{ type: "integer", enum: ["1", "2"] }, "1", '"a"', "enum"],
  [{ type: "array", items: STRING, enum: ["a"] }, '["a"]', '"a"', "enum"],
  [{ type: "integer", minimum: 5, maximum: 3 }, "4", '"a"', "minimum", "maximum"],
  [{ type: "object", required: "a" }, "{}", "1", "required"],
  [{ properties: { a: STRING }, required: ["b"], additionalProperties: false }, '{"a": ""}', '{"a": 1}', "required"],
  [{ properties: { a: { $ref: "#/properties/x" } }, required: ["a"] }, '{"a": {}}', '{"a": 1}', "required"],
  [{ properties: { a: null, b: STRING } }, '{"a": 1}', '{"b": 1}', "properties/a"],
  [{ type: "string", anyOf: STRING }, '"a"', "1", "anyOf"],
  [{ items: { const: 1 }, minItems: 2, uniqueItems: true }, "[1, 1]", "[1]", "uniqueItems"],
];

describe("a sloppy property", () => {
  for (const [x, good, bad, ...keywords] of SLOPPY) {
    it(JSON.stringify(x), SLOW, () => {
      const tools = [tool(beside(x))];
      const forced = hermes.prepare({ tools, toolChoice: REQUIRED });
      assert.ok(takes(forced, `{"x": ${good}}`));
      if (bad) assert.ok(!takes(forced, `{"x": ${bad}}`));
      assert.ok(!takes(forced, `{"x": ${good}, "zip": 1}`) && !takes(forced, "{}"));
      assert.deepEqual(
        pointers(forced),
        keywords.map((keyword) => `#/properties/x/${keyword}`),
      );

      const { parser, dropped } = xml.prepare({ tools });
      const values = Object.entries({ x: good.replace(/^"|"$/g, ""), zip: "12345" });
      const body = values.map(([key, value]) => `<parameter=${key}>\n${value}\n</parameter>\n`).join("");
      const said = tokensOf(xml.vocabulary, `<tool_call>\n<function=f>\n${body}</function>\n</tool_call>`);
      const [[, text]] = parse(xml.vocabulary, parser, said).calls;
      assert.deepEqual(JSON.parse(text), { x: JSON.parse(good), zip: "12345" });
      assert.deepEqual(dropped, []);

      const field = refusal(() => hermes.prepare({ tools: [tool(beside(x), { strict: true })] }), /cannot be used/);
      assert.deepEqual(field, ["tools", 0, "parameters"]);
    });
  }
});

it("the arguments are an object, whatever type the schema gives them", () => {
  for (const [type, dropped] of [
    ["dict", []],
    ["string", ["#/type"]],
  ]) {
    const forced = hermes.prepare({ tools: [tool(beside(STRING, { type }))], toolChoice: REQUIRED });
    assert.deepEqual([takes(forced, '{"x": ""}'), takes(forced, '{"x": 1}'), pointers(forced)], [true, false, dropped]);
  }
});

it("an optional enum of another type is not left with null alone", () => {
  const x = { anyOf: [{ type: "integer", enum: ["1"] }, { type: "null" }] };
  const forced = hermes.prepare({ tools: [tool(beside(x))], toolChoice: REQUIRED });
  assert.deepEqual([takes(forced, '{"x": 1}'), pointers(forced)], [true, ["#/properties/x/anyOf/0/enum"]]);
});

it("a branch that another schema rules out stays ruled out", () => {
  const kinds = ["a", "b"].map((kind) => ({ properties: { x: { const: kind } } }));
  const forced = hermes.prepare({ tools: [tool(beside({ const: "a" }, { anyOf: kinds }))], toolChoice: REQUIRED });
  assert.deepEqual([takes(forced, '{"x": "a"}'), takes(forced, '{"x": "b"}'), pointers(forced)], [true, false, []]);
});

it("a schema past a limit is not enforced, and costs the other tools nothing", SLOW, () => {
  const many = (length, make) => Array.from({ length }, (_, index) => make(index));
  const huge = [
    { description: "x".repeat(LIMITS.schemaSize) },
    { properties: Object.fromEntries(many(LIMITS.properties + 1, (index) => [`k${index}`, STRING])) },
    { allOf: many(40, (index) => ({ anyOf: [{ minLength: index }, { maxLength: index }] })) },
    many(LIMITS.depth + 10, () => 0).reduce((items) => ({ items }), {}),
  ];
  for (const x of huge) {
    const others = [tool(beside(STRING), { name: "loose" }), tool(beside(STRING), { name: "strict", strict: true })];
    const forced = hermes.prepare({ tools: [tool(beside(x)), ...others], toolChoice: REQUIRED });
    assert.deepEqual(forced.dropped, [{ tool: "f", pointer: "#" }]);
    assert.deepEqual(
      ["f", "loose", "strict"].map((name) => takes(forced, '{"x": 1}', name)),
      [true, false, false],
    );
  }
});

it("loose schemas whose grammar cannot be written give way to the strict ones", SLOW, () => {
  const wide = Object.fromEntries(Array.from({ length: LIMITS.properties + 1 }, (_, index) => [`k${index}`, 1]));
  const tools = [tool(beside({ const: wide })), tool(beside(STRING), { name: "strict", strict: true })];
  const forced = hermes.prepare({ tools, toolChoice: REQUIRED });
  assert.deepEqual(
    [takes(forced, '{"x": 1}'), takes(forced, '{"x": 1}', "strict"), pointers(forced)],
    [true, false, ["#"]],
  );
});

it("any JSON object at all gives a grammar with no dead end", SLOW, () => {
  const keyword = fc.constantFrom(
    ..."type enum const $ref $id properties items required anyOf allOf oneOf not pattern format minimum maxItems minItems".split(
      " ",
    ),
    ..."uniqueItems minProperties additionalProperties propertyNames nullable __proto__ a".split(" "),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, false, -1, 2, 1e300, "#", "#/items", "a", "object", "array", "int", "(", ""),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(keyword, tie("value"), { maxKeys: 4 }),
    ),
  }));
  const schemas = fc.dictionary(keyword, value, { maxKeys: 4 });
  const property = fc.property(
    schemas,
    fc.boolean(),
    fc.constantFrom(hermes, xml),
    fc.nat(),
    (schema, isNested, model, seed) => {
      const tools = [tool(isNested ? beside(schema) : schema)];
      assert.deepEqual(model.prepare({ tools, toolChoice: AUTO }).dropped, []);
      const forced = model.prepare({ tools, toolChoice: REQUIRED });
      if (isNested) assert.ok(!pointers(forced).includes("#"), "a broken property cost the whole schema");
      if (seed % 10 === 0) babble(model.vocabulary, forced.grammar, seed);
    },
  );
  fc.assert(property, runs(400));
});

// JSON schemas as grammars, against an independent validator.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import fc from "fast-check";
import { z } from "zod";
import { LIMITS } from "../../../engine/grammar/limits.ts";
import { STRING_FORMATS } from "../../../engine/grammar/schema/string-formats.ts";
import { Refusal } from "../../../engine/refusal.ts";
import { refusal, runs, SLOW } from "../chat/support.ts";
import { allows, droppedFrom, grammarOf, json, samples, validatorOf } from "./support.ts";

const object = (properties, required = Object.keys(properties), rest = {}) => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
  ...rest,
});
const ref = (name) => ({ $ref: `#/$defs/${name}` });
const [STRING, INTEGER] = [{ type: "string" }, { type: "integer" }];
const pet = (kind) => object({ kind: { const: kind, type: "string" } });

/** A schema, texts that it allows, and texts that it does not. */
const EXACT = {
  "a Pydantic union with a discriminator": [
    {
      oneOf: [ref("Cat"), ref("Dog")],
      discriminator: { propertyName: "kind" },
      $defs: { Cat: pet("cat"), Dog: pet("dog") },
    },
    ['{"kind":"cat"}', '{ "kind" : "dog" }'],
    ['{"kind":"cow"}', "{}"],
  ],
  "a tree": [
    object({ kids: { type: "array", items: { $ref: "#" } } }),
    ['{"kids":[{"kids":[]},{"kids":[]}]}'],
    ['{"kids":[{}]}'],
  ],
  "a recursive reference with keywords beside it": [
    { ...ref("N"), $defs: { N: object({ next: { ...ref("N"), required: ["n"] }, n: INTEGER }, []) } },
    ['{"next":{"n":1}}'],
    ['{"next":{}}'],
  ],
  "allOf, in the order written": [
    {
      allOf: [{ $ref: "#/definitions/a~1b" }, { properties: { b: { maximum: 3 } }, required: ["b"] }],
      definitions: { "a/b": object({ a: STRING, b: INTEGER }, ["a"]) },
    },
    ['{"a":"","b":3}'],
    ['{"a":"","b":4}', '{"a":""}', '{"b":3,"a":""}'],
  ],
  "anchors and ids": [
    {
      $id: "https://example.com/s.json",
      prefixItems: [{ $ref: "#n" }, { $ref: "t.json" }],
      minItems: 2,
      type: "array",
      $defs: { n: { $anchor: "n", type: "null" }, t: { $id: "t.json", const: 1 } },
    },
    ["[null,1]", '[null,1,"more"]'],
    ["[null]", "[1,1]"],
  ],
  "draft 4": [
    {
      type: "array",
      items: [
        { type: "number", minimum: 0, exclusiveMinimum: true },
        { type: "string", nullable: true },
      ],
      additionalItems: false,
    },
    ["[0.5,null]", "[]", '[1,"a"]'],
    ["[0]", "[1,null,1]"],
  ],
  "an enum narrowed by its neighbours": [
    { type: "string", pattern: "^a", maxLength: 2, enum: ["ab", "abc", "b", 1] },
    ['"ab"'],
    ['"abc"', '"b"', "1"],
  ],
  "constants of every type": [
    { enum: [null, 1.5, 'q"\n', [1, { a: true }]] },
    ["null", "1.5", '"q\\"\\n"', '[1, {"a": true}]'],
    ["[1]", "true"],
  ],
  "an enum that holds itself": [{ enum: [[0], [null], null], items: { $ref: "#" } }, ["[null]"], ["[0]"]],
  "a map": [
    {
      type: "object",
      propertyNames: { maxLength: 2 },
      additionalProperties: INTEGER,
      minProperties: 1,
      maxProperties: 2,
    },
    ['{"a":1}', '{"a":1,"bc":2}'],
    ["{}", '{"abc":1}', '{"a":1,"b":1,"c":1}'],
  ],
  "patterned keys": [
    object({ x1: { minimum: 5 } }, [], { patternProperties: { "^x": INTEGER } }),
    ['{"x1":5,"x2":0}'],
    ['{"x1":5.5}', '{"y":1}', '{"x1":4}', '{"x\\u0031":4}'],
  ],
  "keys that mean something to JavaScript or Lark": [
    JSON.parse(
      '{"properties": {"__proto__": {"const": 1}, "a\\" | <[256]>": {"const": 2}, "": {"const": 3}}, "required": ["__proto__"]}',
    ),
    ['{"__proto__":1,"a\\" | <[256]>":2,"":3}'],
    ["{}", '{"__proto__":2}'],
  ],
  "lengths in characters": [
    { type: "string", minLength: 2, maxLength: 2 },
    ['"é🙂"', '"\\n\\ud83d\\ude42"'],
    ['"🙂"', '"abc"', '"<think>"'],
  ],
  "machine bounds": [
    { type: "integer", minimum: -(2 ** 63), maximum: 1.8e307, multipleOf: 5 },
    ["-15", "0"],
    ["7", "5.5"],
  ],
  "an optional property that nothing fits": [
    object({ a: { anyOf: [{ not: {} }, STRING] }, b: false, c: { minimum: 2, maximum: 1, type: "number" } }, []),
    ['{"a":""}'],
    ['{"b":1}', '{"c":1}'],
  ],
  anything: [
    { description: "x", format: "int32", "x-guidance": { lenient: true } },
    ['{"a":[1e3,"\\/"]}', "null"],
    ["nul", "{,}", `[${" ".repeat(50)}]`],
  ],
};

describe("a strict schema is enforced exactly", () => {
  for (const [name, [schema, good, bad]] of Object.entries(EXACT)) {
    it(name, SLOW, () => {
      for (const text of good) assert.ok(allows(json(schema), text), text);
      for (const text of bad) assert.ok(!allows(json(schema), text), text);
    });
  }

  it("as zod writes it", SLOW, () => {
    const node = z.object({
      id: z.uuid(),
      get kids() {
        return z.array(node).max(1);
      },
    });
    const types = [
      z.email(),
      z.iso.datetime(),
      z.iso.date(),
      z.ipv4(),
      z.base64(),
      z.e164(),
      z.string().startsWith("a.").endsWith("$").max(9),
      z.int().positive(),
      z.number().min(-1).max(1),
      z.tuple([z.boolean(), z.literal([1, "a"])]),
      z.record(z.enum(["a", "b"]), z.null()),
      z.discriminatedUnion("t", [
        z.object({ t: z.literal(1) }),
        z.object({ t: z.literal(2), u: z.string().nullable().optional() }),
      ]),
      node,
    ];
    for (const type of types) {
      const found = samples(json(z.toJSONSchema(type)), 4);
      assert.ok(found.length > 0, JSON.stringify(z.toJSONSchema(type)));
      for (const text of found) assert.ok(type.safeParse(JSON.parse(text)).success, text);
    }
  });

  it("in every format", SLOW, () => {
    for (const format of STRING_FORMATS.keys()) {
      const isValid = validatorOf({ format });
      for (const text of samples(json({ type: "string", format }), 6))
        assert.ok(isValid(JSON.parse(text)), `${format}: ${text}`);
    }
    assert.deepEqual(
      ['"2024-02-29"', '"2100-02-29"'].map((text) => allows(json({ format: "date" }), text)),
      [true, false],
    );
  });

  it("whatever keywords it combines", SLOW, () => {
    const small = fc.nat(3);
    const key = fc.constantFrom("a", "b", "cc");
    const constant = fc.constantFrom(null, true, 0, 2, 2.5, "", "ab", [], [0], { a: 2 });
    const { schema: schemas } = fc.letrec((tie) => {
      const inner = fc.oneof(
        { maxDepth: 2, depthIdentifier: "schema" },
        fc.constantFrom(true, STRING, INTEGER, ref("root")),
        tie("schema"),
      );
      const list = fc.array(inner, { minLength: 1, maxLength: 2 });
      const keywords = {
        enum: fc.uniqueArray(constant, { minLength: 1 }),
        minimum: small,
        exclusiveMaximum: small,
        multipleOf: fc.constantFrom(2, 0.5),
        minLength: small,
        maxLength: small,
        pattern: fc.constantFrom("^a", "b$", '^[^a]"?$'),
        items: inner,
        prefixItems: list,
        minItems: small,
        maxItems: small,
        uniqueItems: fc.boolean(),
        properties: fc.dictionary(key, inner),
        required: fc.uniqueArray(key),
        additionalProperties: fc.oneof(fc.constant(false), inner),
        patternProperties: fc.dictionary(fc.constantFrom("^a", "c"), inner),
        minProperties: small,
        maxProperties: small,
        propertyNames: fc.constant({ maxLength: 1 }),
        anyOf: list,
        allOf: list,
        oneOf: list,
      };
      const entry = fc.oneof(...Object.entries(keywords).map(([name, value]) => fc.tuple(fc.constant(name), value)));
      const type = fc.uniqueArray(fc.constantFrom("null", "integer", "number", "string", "array", "object"), {
        minLength: 1,
        maxLength: 4,
      });
      return {
        schema: fc
          .tuple(type, fc.array(entry, { maxLength: 4 }))
          .map(([names, entries]) => ({ type: names, ...Object.fromEntries(entries) })),
      };
    });
    const property = fc.property(schemas, fc.nat(), (root, seed) => {
      const schema = JSON.parse(JSON.stringify({ ...ref("root"), $defs: { root } }));
      try {
        grammarOf(json(schema));
      } catch (error) {
        if (
          !(error instanceof Refusal) ||
          !/cannot be enforced|nothing satisfies the schema|leads back/.test(error.message)
        )
          throw error;
        return;
      }
      const isValid = validatorOf(schema);
      for (const text of [true, false].flatMap((strict) => samples(json(schema, strict), 2, seed)))
        assert.ok(isValid(JSON.parse(text)), text);
    });
    fc.assert(property, runs(80));
  });
});

describe("a keyword that cannot be enforced", () => {
  const AWKWARD = {
    pattern: { type: "string", pattern: "^(a+)\\1$" },
    format: { type: "string", format: "regex" },
    minimum: { type: "integer", minimum: 1e20 },
    minItems: { type: "array", minItems: 1e12 },
    uniqueItems: { type: "array", uniqueItems: true },
    oneOf: { oneOf: [STRING, { maxLength: 3 }] },
    not: { not: { const: 1 } },
    if: JSON.parse('{"if": {"type": "string"}, "then": {"minLength": 1}}'),
    minProperties: { type: "object", minProperties: 2 },
    patternProperties: object({}, [], { patternProperties: { "(?<=a)b": STRING } }),
    dependentRequired: { dependentRequired: { a: ["b"] } },
  };
  for (const [keyword, awkward] of Object.entries(AWKWARD)) {
    it(`${keyword} is named when strict, and is all that is dropped and reported when loose`, () => {
      const schema = object({ n: { type: "integer", maximum: 3 }, awkward }, ["n"]);
      assert.deepEqual(
        refusal(() => grammarOf(json(schema)), new RegExp(`"${keyword}" at #/properties/awkward cannot`)),
        ["format"],
      );
      assert.deepEqual(
        ['{"n":3}', '{"n":4}'].map((text) => allows(json(schema, false), text)),
        [true, false],
      );
      assert.deepEqual(droppedFrom(json(schema, false)), [`#/properties/awkward/${keyword}`]);
    });
  }
});

it("a loose schema takes keys in any order, each once, with none missing", () => {
  const loose = json(object({ a: INTEGER, b: INTEGER, c: INTEGER }, ["b", "c"]), false);
  for (const text of ['{"c":1,"a":1,"b":1}', '{"c":1,"b":1}']) assert.ok(allows(loose, text), text);
  for (const text of ['{"c":1,"a":1}', '{"b":1,"c":1,"b":1}', '{"b":1,"c":1,"d":1}'])
    assert.ok(!allows(loose, text), text);
});

it("takes long enums, and long runs of undeclared keys", SLOW, () => {
  const numbers = Array.from({ length: 3000 }, (_, index) => index);
  assert.ok(allows(json({ enum: numbers }), "2999"));
  assert.ok(allows(json({ oneOf: numbers.map((number) => ({ const: number, title: "x" })) }), "2999"));
  const many = JSON.stringify({ ...Object.fromEntries(numbers.map((number) => [`k${number}`, 1])), a: "" });
  assert.ok(allows(json({ properties: { a: STRING } }, false), many));
});

it("never offers a comma that no key can follow", () => {
  const a = { a: { const: 1 } };
  const closed = [object(a), { properties: a, propertyNames: { enum: ["a"] } }];
  for (const schema of closed) {
    for (const strict of [true, false]) {
      const found = samples(json(schema, strict, ""), 12);
      assert.ok(found.length === 12 && found.includes('{"a": 1}'));
    }
  }
});

it("an object may have as many properties as the limit says", SLOW, () => {
  for (const count of [64, 65, LIMITS.properties]) {
    const properties = Object.fromEntries(Array.from({ length: count }, (_, index) => [`k${index}`, STRING]));
    for (const required of [[], Object.keys(properties)]) {
      const text = JSON.stringify(
        Object.fromEntries((required.length > 0 ? required : ["k0", `k${count - 1}`]).map((key) => [key, ""])),
      );
      assert.ok(allows(json(object(properties, required), false), text), `${count} ${required.length}`);
    }
  }
});

it("whitespace follows the request's pattern, and stays JSON's", () => {
  const schema = object({ a: { type: "array", items: INTEGER } });
  const texts = ['{"a": [1, 2]}', '{"a":[1,2]}', '{\n"a": []}', '{x"a": []}'];
  const allowed = (whitespace) => texts.map((text) => allows(json(schema, true, whitespace), text));
  assert.deepEqual(allowed(""), [true, false, false, false]);
  assert.deepEqual(allowed("[ x]?"), [true, true, false, false]);
  assert.deepEqual(allowed("x"), [false, true, false, false]);
});

const chain = (length, link) => ({
  ...ref("0"),
  $defs: Object.fromEntries(
    Array.from({ length: length + 1 }, (_, index) => [index, index === length ? STRING : link(ref(index + 1), index)]),
  ),
});
const nested = (depth) => Array.from({ length: depth }).reduce((items) => ({ items }), {});
const fork = (index) => ({ anyOf: [{ minLength: index }, { maxLength: index }] });

describe("refused, strict or not", () => {
  const BROKEN = [
    [ref("Absent"), /Absent.*no such part/],
    [{ $ref: "https://example.com/s.json" }, /not fetched/],
    [{ $ref: "#/constructor" }, /no such part/],
    [{ $ref: "#" }, /leads back to itself/],
    [object({ self: { $ref: "#" } }), /without end/],
    [object({ a: { type: "strnig" } }), /"type" at #\/properties\/a must be/],
    [{ properties: { a: "string" } }, /"properties" at # must be/],
    [{ minLength: -1 }, /"minLength"/],
    [[], /must be a JSON object/],
    [false, /nothing satisfies/],
    [{ enum: [] }, /"enum"/],
    [{ allOf: [STRING, INTEGER] }, /"type"/],
    [object({ a: { type: "integer", minimum: 5, maximum: 3 } }), /"minimum" at #\/properties\/a/],
    [{ type: "integer", exclusiveMinimum: 1, exclusiveMaximum: 2 }, /no integer meets "exclusiveMinimum"/],
    [{ type: "integer", minimum: 1, maximum: 4, multipleOf: 5 }, /no integer meets "multipleOf"/],
    [{ type: "string", pattern: "^abc$", maxLength: 2 }, /no string meets "pattern"/],
    [object({}, ["a"]), /"required"/],
    [{ type: "array", minItems: 2, maxItems: 1 }, /"minItems"/],
    [chain(1000, (next) => next), /more than 100 references/],
    [chain(1000, (next) => object({ next })), /more than 100 levels/],
    [nested(50_000), /more than 100 levels/],
    [{ allOf: Array.from({ length: 40 }, (_, index) => fork(index)) }, /too complex/],
    [chain(30, (next) => ({ anyOf: [next, { ...next }] })), /too complex/],
    [{ description: "x".repeat(LIMITS.schemaSize) }, /limit is 500000/],
    [object(Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [index, STRING])), []), /limit is 500/],
  ];
  for (const [schema, message] of BROKEN) {
    it(message.source, SLOW, () => {
      for (const strict of [true, false]) refusal(() => grammarOf(json(schema, strict)), message);
    });
  }

  it("any JSON at all is a grammar or a refusal", SLOW, () => {
    const keyword = fc.constantFrom(
      "type",
      "enum",
      "const",
      "$ref",
      "$id",
      "properties",
      "items",
      "required",
      "anyOf",
      "not",
      "pattern",
      "format",
      "minimum",
      "maxItems",
      "propertyNames",
      "nullable",
      "__proto__",
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom(null, true, false, -1, 2, 1e300, 0.1, "#", "#/items", "%", "object", "(", "\0"),
        fc.array(tie("value"), { maxLength: 2 }),
        fc.dictionary(keyword, tie("value"), { maxKeys: 3 }),
      ),
    }));
    const property = fc.property(fc.dictionary(keyword, value, { maxKeys: 3 }), fc.boolean(), (schema, strict) => {
      try {
        assert.match(grammarOf(json(schema, strict)), /^start: /m);
      } catch (error) {
        if (!(error instanceof Refusal) || /too large to compile/.test(error.message)) throw error;
      }
    });
    fc.assert(property, runs(400));
  });
});

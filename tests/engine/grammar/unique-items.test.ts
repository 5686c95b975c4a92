// `uniqueItems` over an enum.

import assert from "node:assert/strict";
import { it } from "node:test";
import fc from "fast-check";
import { LIMITS } from "../../../engine/grammar/limits.ts";
import { refusal, runs, SLOW } from "../chat/support.ts";
import { allows, droppedFrom, grammarOf, json, samples, validatorOf } from "./support.ts";

const setOf = (values, rest = {}) => ({ type: "array", items: { enum: values }, uniqueItems: true, ...rest });
const range = (length) => Array.from({ length }, (_, index) => index);

it("is enforced as Pydantic writes a set of an Enum, strict or loose", () => {
  const schema = {
    $defs: { Colour: { enum: ["red", "green", "blue"], title: "Colour", type: "string" } },
    properties: { tags: { items: { $ref: "#/$defs/Colour" }, title: "Tags", type: "array", uniqueItems: true } },
    required: ["tags"],
    type: "object",
  };
  for (const strict of [true, false]) {
    const lists = [[], ["blue", "red", "green"], ["red", "red"], ["red", "blue", "red"]];
    const allowed = lists.map((tags) => allows(json(schema, strict), JSON.stringify({ tags })));
    assert.deepEqual(allowed, [true, true, false, false]);
    assert.deepEqual(droppedFrom(json(schema, strict)), []);
  }
});

it("admits exactly the lists that a validator does", SLOW, () => {
  const value = fc.constantFrom("a", "ab", "", 1, 12, 1.5, null, true, [1], { a: 1 });
  const bounds = fc.record({ minItems: fc.nat(3), maxItems: fc.integer({ min: 3, max: 5 }) }, { requiredKeys: [] });
  const lists = fc.array(fc.array(fc.nat(), { maxLength: 5 }), { minLength: 6, maxLength: 6 });
  const property = fc.property(
    fc.array(value, { minLength: 1, maxLength: 7 }),
    bounds,
    lists,
    (values, size, picks) => {
      const schema = setOf(values, size);
      if (new Set(values).size < size.minItems)
        return void refusal(() => grammarOf(json(schema, false)), /"uniqueItems"/);
      const isValid = validatorOf(schema);
      for (const list of picks.map((indices) => indices.map((index) => values[index % values.length]))) {
        assert.equal(allows(json(schema, false), JSON.stringify(list)), isValid(list), JSON.stringify(list));
      }
      for (const text of samples(json(schema), 2)) assert.ok(isValid(JSON.parse(text)), text);
    },
  );
  fc.assert(property, runs(60));
});

it("takes every set of a long enum, and never a repeat", SLOW, () => {
  for (const count of [64, 65, LIMITS.uniqueValues]) {
    const all = range(count);
    const allowed = (list, size) => allows(json(setOf(all, size), false), JSON.stringify(list));
    for (const list of [all, [0, count - 1], [count - 1, 7, 30]]) assert.ok(allowed(list), `${count}: ${list}`);
    for (const list of [
      [0, 0],
      [3, count - 1, 3],
      [...all, 0],
    ])
      assert.ok(!allowed(list), `${count}: ${list}`);
    const sizes = [1, 2, 3, 4].map((length) => allowed(range(length), { minItems: 2, maxItems: 3 }));
    assert.deepEqual(sizes, [false, true, true, false]);
    assert.deepEqual([allowed(all, { minItems: count }), allowed(all.slice(1), { minItems: count })], [true, false]);
  }
  for (const size of [{ minItems: 2, maxItems: 4 }, { minItems: 64 }, { minItems: 68 }]) {
    const schema = setOf(range(70), size);
    const found = samples(json(schema, true, ""), 4);
    assert.equal(found.length, 4);
    for (const text of found) assert.ok(validatorOf(schema)(JSON.parse(text)), text);
  }
});

it("is dropped and reported where the values cannot be listed", () => {
  const unlisted = [setOf(range(LIMITS.uniqueValues + 1)), setOf([1, 2], { prefixItems: [{ const: 1 }] })];
  for (const schema of unlisted) {
    refusal(() => grammarOf(json(schema)), /"uniqueItems" at # cannot be enforced/);
    assert.deepEqual(droppedFrom(json(schema, false)), ["#/uniqueItems"]);
  }
});

it("sifts an enum of arrays", () => {
  const schema = {
    enum: [
      [1, 1],
      [1, 2],
    ],
    uniqueItems: true,
  };
  assert.deepEqual([allows(json(schema), "[1,1]"), allows(json(schema), "[1,2]")], [false, true]);
});

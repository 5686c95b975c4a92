// A schema's numbers and key order reach its grammar as they were written.

import assert from "node:assert/strict";
import { it } from "node:test";
import fc from "fast-check";
import { parseExact } from "../../../common/exact-json.ts";
import { runs, SLOW } from "../chat/support.ts";
import { allows, json } from "./support.ts";

const allowed = (schema, ...texts) => texts.map((text) => allows(json(parseExact(schema)), text));

it("tells a 64-bit integer from its neighbour, wherever a constant can stand", SLOW, () => {
  const property = fc.property(fc.bigInt(2n ** 53n, 2n ** 64n), fc.constantFrom(1n, -1n), (size, sign) => {
    const [id, next] = [size * sign, size * sign + 1n];
    const scalars = [
      `{"const": ${id}}`,
      `{"type": "integer", "enum": [1, ${id}], "minimum": -1e30, "maximum": 18446744073709551616}`,
      `{"enum": [${id}, ${next}], "const": ${id}}`,
      `{"enum": [${id}, ${next}], "maximum": ${id}}`,
    ];
    for (const schema of scalars) assert.deepEqual(allowed(schema, `${id}`, `${next}`), [true, false], schema);
    assert.deepEqual(allowed(`{"const": {"a": [${id}]}}`, `{"a":[${id}]}`, `{"a":[${next}]}`), [true, false]);
    assert.deepEqual(allowed(`{"oneOf": [{"const": ${id}}, {"const": ${next}}]}`, `${id}`, `${next}`), [true, true]);
    const set = `{"items": {"enum": [${id}, ${next}]}, "uniqueItems": true}`;
    assert.deepEqual(allowed(set, `[${next},${id}]`, `[${id},${id}]`), [true, false]);
  });
  fc.assert(property, runs(20));
});

it("takes a number as it was written, or in its shortest form if that is the same number", () => {
  assert.deepEqual(allowed('{"enum": [1.0, 2.50]}', "1.0", "1", "2.50", "2.5", "2"), [true, true, true, true, false]);
  assert.deepEqual(allowed('{"const": 0.10000000000000000001}', "0.10000000000000000001", "0.1"), [true, false]);
  assert.deepEqual(allowed('{"items": {"enum": [1, 1.0]}, "uniqueItems": true}', "[1]", "[1,1.0]"), [true, false]);
});

it("keeps keys that look like numbers in the schema's order", () => {
  const texts = ['{"why":1,"2":1,"1":1}', '{"1":1,"2":1,"why":1}'];
  assert.deepEqual(allowed('{"properties": {"why": {}, "2": {}, "1": {}}, "required": ["1", "2", "why"]}', ...texts), [
    true,
    false,
  ]);
  assert.deepEqual(allowed('{"properties": {"1": {}, "2": {}, "why": {}}, "required": ["1", "2", "why"]}', ...texts), [
    false,
    true,
  ]);
});

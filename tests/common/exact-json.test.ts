// JSON that keeps its numbers' spelling and its keys' order.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { mergeExact, parseExact, restoreSources, sourcesIn, stringifyExact } from "../../common/exact-json.ts";
import { runs } from "../engine/chat/support.ts";

const NUMBERS = ["0", "-0", "1", "1.0", "-2.50", "1e3", "1E+2", "1e400", "0.1", "1234567890123456789"];
// Not a lone backslash: once it has seen that key, the `JSON.parse` of Deno 2.9.6 reads the key `"` as one too.
const key = fc.constantFrom("a", "b", "0", "2", "10", "__proto__", "length", '"', "x\\", "[,{");

/** Texts in which `¦` marks where whitespace may stand. */
const texts = (members) =>
  fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(...NUMBERS, "null", "true", "false", '"1.0"', '"\\\\"', '"}],\\""'),
      tie("container"),
    ),
    container: fc.oneof(
      fc.array(tie("value"), { maxLength: 4 }).map((items) => `¦[¦${items.join("¦,¦")}¦]`),
      members(fc.tuple(key, tie("value"))).map(
        (entries) => `¦{¦${entries.map(([name, value]) => `${JSON.stringify(name)}¦:¦${value}`).join("¦,¦")}¦}`,
      ),
    ),
  })).container;

test("any JSON comes back as it was written, on another thread too", () => {
  const distinct = (entry) => fc.uniqueArray(entry, { selector: ([name]) => name, maxLength: 4 });
  const property = fc.property(texts(distinct), fc.constantFrom("", " ", "\n\t"), (text, space) => {
    const value = parseExact(text.replaceAll("¦", space));
    const compact = text.replaceAll("¦", "");
    assert.deepEqual(value, JSON.parse(compact));
    assert.equal(stringifyExact(value), compact);
    const message = structuredClone({ value, sources: sourcesIn(value) });
    restoreSources(message.sources);
    assert.equal(stringifyExact(message.value), compact);
  });
  fc.assert(property, runs(500));
});

test("a repeated key keeps its first place and its last value, as in Python", () => {
  assert.equal(stringifyExact(parseExact('{"b":1.0,"1":{"x":2.0},"b":1,"\\u0031":{"x":2}}')), '{"b":1,"1":{"x":2}}');
  const property = fc.property(
    texts((entry) => fc.array(entry, { maxLength: 6 })),
    (marked) => {
      const text = marked.replaceAll("¦", "");
      assert.deepEqual(JSON.parse(stringifyExact(parseExact(text))), JSON.parse(text));
    },
  );
  fc.assert(property, runs(500));
});

test("a merge keeps the spelling of whichever value wins", () => {
  const merged = mergeExact(parseExact('{"b":1.0,"c":2.0}'), undefined, parseExact('{"1":3.0,"c":2}'));
  assert.equal(stringifyExact(merged), '{"b":1.0,"c":2,"1":3.0}');
});

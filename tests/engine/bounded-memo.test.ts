// What the memo keeps and evicts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { boundedMemo } from "../../engine/bounded-memo.ts";

/** The keys whose values had to be made, in a cache with room for two keys of one letter. */
function made(keys) {
  const [cached, misses] = [boundedMemo(9, (key) => key.length + 3), []];
  for (const key of keys) assert.equal(misses[cached(key, () => misses.push(key) - 1)], key);
  return misses;
}

test("a result is made once while it fits, and the least recently used is forgotten", () => {
  assert.deepEqual(made([..."abacab"]), [..."abcb"]);
});

test("a result that could never fit pushes nothing out", () => {
  assert.deepEqual(made(["a", "b", "too long", "a", "b"]), ["a", "b", "too long"]);
});

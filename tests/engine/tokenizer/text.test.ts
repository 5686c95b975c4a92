// What happens to text before it is encoded: finding markers, and normalising.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { normalize } from "../../../engine/tokenizer/normalize.ts";
import { markerPattern } from "../../../engine/tokenizer/split-at-markers.ts";
import { EFFORT, SEED } from "../../support/fuzz.ts";

const runs = { seed: SEED, numRuns: Math.ceil(500 * EFFORT) };

test("the markers' pattern finds what a list of them finds, the longest first", () => {
  const unit = fc.constantFrom(..."<|a1.😀😁");
  const spellings = fc.array(fc.string({ unit, minLength: 1, maxLength: 4 }), { minLength: 1 });
  const property = fc.property(spellings, fc.string({ unit, maxLength: 40 }), (markers, text) => {
    const listed = markers.toSorted((a, b) => b.length - a.length).map((marker) => RegExp.escape(marker));
    assert.deepEqual(text.split(markerPattern(markers)), text.split(new RegExp(`(${listed.join("|")})`)));
  });
  fc.assert(property, runs);
});

test("old characters are normalised as the runtime does it", () => {
  const unit = fc.constantFrom(..."ae<= \u0301\u0323\u0338\u0345é\u212b\ufb01\u1112\u1161\u11ab하\u0f73你😀");
  const property = fc.property(fc.string({ unit }), fc.constantFrom("NFC", "NFKC", "NFD"), (text, form) => {
    assert.equal(normalize(text, form), text.normalize(form));
  });
  fc.assert(property, runs);
});

test("characters that the tokenizers library does not know stay as they are", () => {
  assert.equal(normalize("a\u1dfa\u0301 \u32ff", "NFKC"), "a\u1dfa\u0301 \u32ff");
});

test("a long run of marks is sorted in parts", () => {
  const sorted = "\u0323".repeat(64) + "\u0301".repeat(64);
  assert.equal(normalize("\u0301\u0323".repeat(64 * 500), "NFC"), sorted.repeat(500));
});

// Tokenising in slices gives the tokens of the whole text, and can be stopped.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { encodeInSlices } from "../../../engine/inputs/sliced-encoding.ts";
import { createInputTasks } from "../../../engine/inputs/tasks.ts";
import { byteVocabulary } from "../../support/byte-vocabulary.ts";

/** Like a real one, its tokens depend on where a run starts and on what follows, and it puts a space first. */
const ids = new Map();
const idOf = (piece) => ids.get(piece) ?? ids.set(piece, ids.size).get(piece);
const vocabulary = {
  encode(spans) {
    const text = ` ${spans.map(({ text, trusted }) => (trusted ? text : text.replaceAll("<", "["))).join("")}`;
    return text
      .normalize("NFC")
      .match(/<mark>|\d{1,3}| ?\p{L}{1,8}|\s{1,16}(?!\S)|[\s\S]/gu)
      .map(idOf);
  },
};

test("the parts are the tokens of the whole, wherever the cuts fall", () => {
  const piece = fc.constantFrom("a", "7", " ", "\n", "word ", "e\u0301", "日本。", "🙂", "<mark>", "ab1");
  const text = fc.array(fc.tuple(piece, fc.constantFrom(1, 2, 5, 60, 700)), { minLength: 1 });
  const span = fc.record({
    text: text.map((runs) => runs.map(([each, count]) => each.repeat(count)).join("")),
    trusted: fc.boolean(),
  });
  let cuts = 0;
  const property = fc.property(fc.array(span), fc.integer({ min: 300, max: 600 }), (spans, slice) => {
    const parts = [...encodeInSlices(vocabulary, spans, { slice, overlap: 128 })];
    cuts += parts.filter((part) => part.length > 0).length - 1;
    assert.deepEqual(parts.flat(), vocabulary.encode(spans));
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
  assert.ok(cuts > 500, `${cuts} cuts`);
});

test("abandoned counting stops after a slice", () => {
  const bytes = byteVocabulary();
  let characters = 0;
  const counting = Object.create(bytes, {
    encode: {
      value(spans) {
        characters += spans[0].text.length;
        return bytes.encode(spans);
      },
    },
  });
  const tasks = createInputTasks(counting, undefined, { checkpoint: () => assert.fail("abandoned") });
  assert.throws(() => tasks.tokenizeText("word ".repeat(4_000_000), false), /abandoned/);
  assert.ok(characters < 600_000, `${characters}`);
});

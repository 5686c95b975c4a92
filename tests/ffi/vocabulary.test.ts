// The tokenizer's binding, on a byte vocabulary.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { openVocabulary } from "../../engine/tokenizer/gguf-vocabulary.ts";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";

const SLOW = { timeout: 60_000 };
/** Real vocabularies, which come with the pinned source. */
const open = (name) =>
  openVocabulary(join(llamaSource(), `models/ggml-vocab-${name}.gguf`), (text) => /^<.+>$/.test(text));
const request = (text) => [{ text, trusted: false }];

for (const name of ["qwen35", "llama-spm"]) {
  test(`${name}: request text keeps its bytes and yields no marker, however it is cut into spans`, SLOW, () => {
    const vocabulary = open(name);
    const spellings = [...vocabulary.shared.markers.keys()].slice(0, 40);
    const halves = spellings.flatMap((spelling) => [spelling.slice(0, 2), spelling.slice(2)]);
    const parts = fc.array(fc.oneof(fc.constantFrom(...spellings, ...halves), fc.string({ unit: "grapheme" })));
    const property = fc.property(parts, (texts) => {
      const tokens = vocabulary.encode(texts.flatMap(request));
      assert.deepEqual(
        tokens.filter((token) => vocabulary.isMarker(token)),
        [],
      );
      const text = texts.join("");
      const decoded = Buffer.concat(tokens.map((token) => vocabulary.bytes(token))).toString();
      assert.equal(decoded, vocabulary.addsSpace && text !== "" ? ` ${text}` : text);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
    const [spelling] = spellings;
    const split = [spelling.slice(0, 2), spelling.slice(2)].map((text) => ({ text, trusted: true }));
    assert.deepEqual(vocabulary.encode(split), [vocabulary.marker(spelling)]);
  });
}

test("Qwen's </s> is HTML, and ends nothing", SLOW, () => {
  const vocabulary = open("qwen2");
  assert.equal(vocabulary.marker("</s>"), undefined);
  assert.deepEqual(
    vocabulary.ends,
    ["<|endoftext|>", "<|im_end|>"].map((spelling) => vocabulary.marker(spelling)),
  );
});

test("one very long word does not overflow the stack of a tokenizer that uses std::regex", SLOW, () => {
  const vocabulary = open("deepseek-coder");
  const tokens = vocabulary.encode(request("a".repeat(150_000)));
  assert.equal(
    tokens.reduce((sum, token) => sum + vocabulary.bytes(token).length, 0),
    150_000,
  );
});

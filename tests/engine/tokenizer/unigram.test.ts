// The Unigram tokenizer against an exhaustive search, and on text and files that are meant to trouble it.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { CharacterMap } from "../../../engine/tokenizer/character-map.ts";
import { openVocabulary } from "../../../engine/tokenizer/gguf-vocabulary.ts";
import { writeGguf } from "../../../models/gguf/write.ts";
import { EFFORT, SEED } from "../../support/fuzz.ts";
import { scratchFiles } from "../../support/scratch.ts";

const MARKERS = ["<s>", "<pad>", "</s>", "<unk>"];
const UNKNOWN = 3;
const PIECES = [..."▁abc<>/s😀", "▁a", "ab", "bc", "abc", "aa", "aaa", "▁ab", "ca", "a😀"];
const SPELLINGS = [...MARKERS, ...PIECES];
const SCORES = Float32Array.from(SPELLINGS, (_, token) => (token < MARKERS.length ? 0 : -2 - ((token * 7) % 11) / 4));
const runs = { seed: SEED, numRuns: Math.ceil(300 * EFFORT) };

// The keys are those that llama.cpp's converter writes for XLM-R.
const path = scratchFiles()("unigram.gguf");
const keys = {
  model: "t5",
  tokens: SPELLINGS,
  scores: SCORES,
  token_type: Int32Array.from(SPELLINGS, (_, token) => (token === UNKNOWN ? 2 : token < MARKERS.length ? 3 : 1)),
  add_space_prefix: true,
  remove_extra_whitespaces: true,
  eos_token_id: { u32: 2 },
  unknown_token_id: { u32: UNKNOWN },
};
const named = Object.entries(keys).map(([key, value]) => [`tokenizer.ggml.${key}`, value]);
await writeGguf(path, { "general.architecture": "bert", ...Object.fromEntries(named) }, []);
const vocabulary = openVocabulary(path, () => false);
const encode = (text, trusted = false) => vocabulary.encode([{ text, trusted }]);
const spell = (tokens) => tokens.map((token) => SPELLINGS[token]).join("");

function bestScore(word) {
  if (word === "") return 0;
  const fitting = PIECES.filter((piece) => word.startsWith(piece));
  return Math.max(...fitting.map((piece) => SCORES[SPELLINGS.indexOf(piece)] + bestScore(word.slice(piece.length))));
}

test("the pieces spell the words, and no others score higher", () => {
  const word = fc.string({ unit: fc.constantFrom(..."aabc😀"), minLength: 1, maxLength: 10 });
  const property = fc.property(fc.array(word, { maxLength: 4 }), fc.constantFrom(" ", "  ", "\n "), (words, gap) => {
    const tokens = encode(words.join(gap) + gap);
    assert.equal(spell(tokens), words.map((each) => `▁${each}`).join(""));
    const sum = (values) => values.reduce((a, b) => a + b, 0);
    assert.equal(sum(tokens.map((token) => SCORES[token])), sum(words.map((each) => bestScore(`▁${each}`))));
  });
  fc.assert(property, runs);
});

test("a marker's spelling in a request stays text", () => {
  assert.deepEqual(encode("</s>", true), [2]);
  assert.equal(spell(encode("a</s><s>")), "▁a</s><s>");
  const text = fc.array(fc.oneof(fc.constantFrom(...MARKERS, "\ud800", "\0"), fc.string({ unit: "binary" })));
  fc.assert(
    fc.property(text, (parts) => encode(parts.join("")).every((token) => token >= UNKNOWN)),
    runs,
  );
});

test("a run of unknown characters is one token, and a huge word loses none", () => {
  assert.equal(spell(encode("aéé𝔘b")), "▁a<unk>b");
  const word = "a😀".repeat(200_000);
  assert.ok(spell(encode(word)) === `▁${word}`);
});

test("a damaged character map cannot crash the normaliser", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 600 }), fc.string({ unit: "binary" }), (map, text) => {
    assert.ok([...new CharacterMap(map).apply(text)].join("").isWellFormed());
  });
  fc.assert(property, runs);
});

// Segments' text and words from tokens, and languages as people write them.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { findLanguage, languageName } from "../../../../engine/frontend/speech/languages.ts";
import { writeSegments } from "../../../../engine/frontend/speech/segment-text.ts";
import { EFFORT, SEED } from "../../../support/fuzz.ts";

/** `lists` has each segment's pieces. A token lasts ten frames, and a time comes before and after each segment. */
function written(lists, isSpaced = true) {
  const spellings = [];
  const segments = lists.map((pieces) => {
    const tokens = [undefined, ...pieces, undefined].map((piece) => spellings.push(piece && Buffer.from(piece)) - 1);
    return { tokens, start: 10 * tokens[0], end: 10 * tokens.at(-1), tokenEnds: tokens.map((token) => 10 * token) };
  });
  return writeSegments({ segments }, 0, { bytes: (token) => spellings[token], isSpaced });
}

test("wherever tokens and times cut a text's bytes, segments and words are whole characters that join into it", () => {
  const texts = fc.string({ unit: fc.constantFrom(..."a é東🙂.“-"), minLength: 1, maxLength: 30 });
  const cuts = fc.array(fc.constantFrom("none", "token", "token", "time"), { minLength: 120, maxLength: 120 });
  const property = fc.property(texts, cuts, fc.boolean(), (text, kinds, isSpaced) => {
    const lists = [[[]]];
    for (const [at, byte] of Buffer.from(text).entries()) {
      if (at > 0 && kinds[at] === "time") lists.push([[]]);
      if (at > 0 && kinds[at] === "token") lists.at(-1).push([]);
      lists.at(-1).at(-1).push(byte);
    }
    const segments = written(lists, isSpaced);
    const join = (parts) => parts.map((part) => part.text).join("");
    assert.equal(join(segments).replaceAll(" ", ""), text.replaceAll(" ", ""));
    for (const segment of segments) {
      assert.equal(join(segment.words), segment.text);
      assert.ok(segment.words.every(({ text: word, start, end }) => word.trim() !== "" && start <= end));
    }
  });
  fc.assert(property, { seed: SEED, numRuns: 300 * EFFORT });
});

test("a word keeps its punctuation, and runs from the end of the token before it", () => {
  const words = (...args) => written(...args)[0].words.map(({ text, start, end }) => `${text} ${start}-${end}`);
  assert.deepEqual(words([[" It", "'s", ' "', "well", "-", "known", '".', " 3", ".", "5"]]), [
    ...[" It's 0-0.2", ' "well-known". 0.2-0.7', " 3.5 0.7-1"],
  ]);
  assert.deepEqual(words([["「", "東京", "」", "です", "。"]], false), ["「東京」 0-0.3", "です。 0.3-0.5"]);
});

test("a language may be a code, a locale or a name", () => {
  const codes = ["en", "de", "pt", "zh", "he", "jw", "ht", "haw", "no", "tl", "yue"];
  const spellings = {
    ...{ en: [" EN ", "English", "en-US", "en_GB.UTF-8", "eng"], de: ["german", "deu", "ger"], pt: ["pt-BR"] },
    ...{ zh: ["zh-Hans-CN", "Mandarin"], he: ["iw"], jw: ["jv"], ht: ["Haitian Creole"], haw: ["haw"], no: ["nb-NO"] },
    ...{ tl: ["tl", "fil"], yue: ["cantonese"] },
  };
  for (const [code, all] of Object.entries(spellings))
    for (const typed of all) assert.equal(findLanguage(typed, codes), code);
  for (const typed of ["", "fr", "xx", "klingon", "e", "constructor"])
    assert.equal(findLanguage(typed, codes), undefined);
  assert.deepEqual(["ht", "zh", "qq"].map(languageName), ["haitian creole", "chinese", "qq"]);
});

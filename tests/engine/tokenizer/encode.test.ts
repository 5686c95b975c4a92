// The tokenizer on real vocabularies, with no Python: llama.cpp's recorded tokens, and texts that are costly to split.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { openVocabulary } from "../../../engine/tokenizer/gguf-vocabulary.ts";
import { llamaSource } from "../../../ffi/build/llama-cpp.ts";
import { Matcher } from "../../../ffi/matcher.ts";
import { writeGguf } from "../../../models/gguf/write.ts";
import { EFFORT } from "../../support/fuzz.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { tinyTokenizer } from "../../support/tiny-checkpoint.ts";

const SLOW = { timeout: 120_000 * Math.max(1, EFFORT) };
const file = scratchFiles();
const pathOf = (name) => join(llamaSource(), `models/ggml-vocab-${name}.gguf`);
const encode = (vocabulary, text) => vocabulary.encode([{ text, trusted: false }]);
const decode = (vocabulary, tokens) => Buffer.concat(tokens.map((token) => vocabulary.bytes(token))).toString();

const RECORDED = "bert-bge command-r deepseek-coder deepseek-llm falcon gemma-4 gpt-2 llama-bpe llama-spm mpt phi-3";
for (const name of `${RECORDED} qwen2 qwen35 refact starcoder`.split(" ")) {
  test(`${name} gives the tokens that llama.cpp recorded from Transformers`, SLOW, () => {
    const vocabulary = openVocabulary(pathOf(name), () => false);
    const texts = readFileSync(`${pathOf(name)}.inp`, "utf8").split("\n__ggml_vocab_test__\n");
    const lines = readFileSync(`${pathOf(name)}.out`, "utf8").split("\n");
    assert.ok(texts.length > 10);
    for (const [index, text] of texts.entries()) {
      assert.equal(encode(vocabulary, text).join(" "), lines[index].trim(), JSON.stringify(text));
    }
  });
}

test("a vocabulary that is tokenised in slices gives each paragraph the tokens that it has alone", SLOW, () => {
  for (const name of ["deepseek-llm", "falcon", "nomic-bert-moe"]) {
    const vocabulary = openVocabulary(pathOf(name), () => false);
    for (const paragraph of [" It's 12,345 o'clock.  Привет,\n\n\tмир and all", "\nの世界。你好、世界"]) {
      const copies = Math.ceil(300_000 / Buffer.byteLength(paragraph));
      const expected = Array(copies).fill(encode(vocabulary, paragraph)).flat();
      assert.ok(`${encode(vocabulary, paragraph.repeat(copies))}` === `${expected}`, `${name}: ${paragraph}`);
    }
  }
});

/** The 256 bytes, a few merges, an added word and a marker, split by libllama's pattern of this name. */
async function withPattern(pre) {
  const bytes = Object.entries(tinyTokenizer().model.vocab).sort(([, a], [, b]) => a - b);
  const metadata = {
    "general.architecture": "llama",
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": pre,
    "tokenizer.ggml.tokens": [
      ...bytes.slice(0, 256).map(([spelling]) => spelling),
      "aa",
      "aaaa",
      "ĠĠ",
      "@@",
      "<think>",
    ],
    "tokenizer.ggml.token_type": Int32Array.from([...Array(259).fill(1), 4, 4]),
    "tokenizer.ggml.merges": ["a a", "aa aa", "Ġ Ġ"],
  };
  await writeGguf(file(pre), metadata, []);
  return openVocabulary(file(pre), (spelling) => spelling === "<think>");
}

/** std::regex would need over 2 GiB of stack for the first length, and more than a slice is given for the second. */
const WORD_LENGTHS = [
  ...["tekken", "granite-embed-multi-97m", "gpt-4o", "qwen2", "deepseek-v3", "kimi-k2"].map((pre) => [pre, 6_000_000]),
  ...["hunyuan-dense", "tiny_aya"].map((pre) => [pre, 400_000]),
];

for (const [pre, letters] of WORD_LENGTHS) {
  test(`${pre}: a run of any one thing keeps its bytes, and yields no marker`, SLOW, async () => {
    const vocabulary = await withPattern(pre);
    assert.equal(encode(vocabulary, "a".repeat(letters)).length, letters / 4);
    for (const unit of ["A", " ", "\n", " \n", "7", "=", "你", "\u0301", "😀", "@@", "<think>"]) {
      const text = `${unit.repeat((40_000 * Math.max(1, EFFORT)) / unit.length ** 2)}x`;
      const tokens = encode(vocabulary, text);
      assert.ok(decode(vocabulary, tokens) === text, JSON.stringify(unit));
      assert.ok(!tokens.some((token) => vocabulary.isMarker(token)));
    }
  });
}

test("the tokens that a grammar forces are those of the text", SLOW, () => {
  const vocabulary = openVocabulary(pathOf("qwen2"), () => false);
  const text = `ÉCOLE ${"a".repeat(2000)} ПолучитьЗначение 12345`;
  const matcher = Matcher.compile(vocabulary.tokenizer, `start: "${text}" /[.!]/`);
  try {
    matcher.wait();
    const forced = matcher.forced();
    assert.ok(forced.length > 20);
    assert.deepEqual(forced, encode(vocabulary, text).slice(0, forced.length));
  } finally {
    matcher.free();
  }
});

test("a GGUF with no tokenizer is refused", async () => {
  const metadata = { "general.architecture": "llama", "tokenizer.ggml.model": "none", "llama.vocab_size": { u32: 8 } };
  await writeGguf(file("none"), metadata, []);
  assert.throws(() => openVocabulary(file("none"), () => false), /has no tokenizer/);
});

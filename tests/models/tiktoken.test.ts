// A checkpoint with Kimi's tiktoken.model and no tokenizer.json.

import assert from "node:assert/strict";
import { openVocabulary } from "../../engine/tokenizer/gguf-vocabulary.ts";
import { refuses, sandboxTest } from "../support/sandbox.ts";

const WORDS = ["ab", "abc", "xyz", "aB", "中", " 中"];

function publish(box, { named = "tokenization_kimi.TikTokenTokenizer", model } = {}) {
  const { "tokenizer.json": _, ...files } = box.checkpoint().files;
  const tokens = [...Array.from({ length: 256 }, (_, byte) => [byte]), ...WORDS];
  const lines = tokens.map((token, rank) => `${Buffer.from(token).toString("base64")} ${rank}\r\n`);
  const config = {
    auto_map: { AutoTokenizer: [named, null] },
    added_tokens_decoder: { 270: { content: "[EOS]", special: true }, 271: { content: "<think>", special: false } },
    eos_token: "[EOS]",
  };
  const own = { "tiktoken.model": model ?? lines.join(""), "tokenizer_config.json": JSON.stringify(config) };
  box.hub.publish("org/kimi", { ...files, ...own });
}

sandboxTest("it is fetched and converted, and then needs no network", async (box) => {
  publish(box);
  const model = await box.resolve("org/kimi");
  const vocabulary = openVocabulary(model.path, () => false);
  const encode = (text) => [...vocabulary.encode([{ text, trusted: true }])];
  assert.deepEqual(encode("abcd"), [257, 100]);
  assert.deepEqual(encode("xyz"), [258], "a word in the vocabulary is whole, though no merge makes it");
  assert.deepEqual(encode("aB 中<think>"), [97, 66, 32, 260, 271]);
  box.hub.requests.length = 0;
  assert.deepEqual([await box.resolve("org/kimi"), box.hub.requests], [model, []]);
});

sandboxTest("another model's, or a Git LFS pointer, is refused before the weights are fetched", async (box) => {
  publish(box, { named: "tokenization_other.Tokenizer" });
  await refuses(box.resolve("org/kimi"), /tokenization_other.*only Kimi's pattern/);
  publish(box, { model: "version 1\noid sha256:0\nsize 1\n" });
  await refuses(box.resolve("org/kimi", { refresh: true }), /Line 1 of .*tiktoken\.model.*Git LFS/);
  assert.deepEqual(box.hub.fetched(), []);
});

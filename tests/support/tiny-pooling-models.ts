// Small random-weight embedders and rerankers, in the layouts that Transformers and sentence-transformers save.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tensorMaker, tinyTokenizer, writeTinyCheckpoint } from "./tiny-checkpoint.ts";
import { writeSafetensors } from "./write-safetensors.ts";

export const [WIDTH, POSITIONS] = [64, 512];
const LETTERS = [..."abcdefghijklmnopqrstuvwxyz"];
const SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"];
/** Each letter is a token. */
const PIECES = [...SPECIALS, ...LETTERS, ...LETTERS.map((letter) => `##${letter}`), "[", "]"];
export const [UNK, CLS, SEP] = [1, 2, 3];

export function writeJson(folder, file, json) {
  mkdirSync(dirname(join(folder, file)), { recursive: true });
  writeFileSync(join(folder, file), JSON.stringify(json));
}

/** `pooling` is the content of 1_Pooling/config.json, and `after` names the modules that follow it. */
export function declarePooling(folder, pooling, after = ["Normalize"]) {
  const modules = ["Transformer", "Pooling", ...after].map((kind, at) => ({
    path: at === 0 ? "" : `${at}_${kind}`,
    type: `sentence_transformers.models.${kind}`,
  }));
  writeJson(folder, "modules.json", modules);
  writeJson(folder, "1_Pooling/config.json", pooling);
}

export function writeTinyBert(folder, { scores = false, config = {} } = {}) {
  const { matrix, around } = tensorMaker(7);
  const dense = (name, rows, columns, gain = 1) => ({
    [`${name}.weight`]: matrix([rows, columns], gain),
    [`${name}.bias`]: around(0, rows),
  });
  const norm = (name) => ({
    [`${name}.LayerNorm.weight`]: around(1, WIDTH),
    [`${name}.LayerNorm.bias`]: around(0, WIDTH),
  });
  const layers = ["encoder.layer.0", "encoder.layer.1"].flatMap((layer) => [
    ...["self.query", "self.key", "self.value", "output.dense"].map((part) =>
      dense(`${layer}.attention.${part}`, WIDTH, WIDTH, 1.5),
    ),
    { ...dense(`${layer}.intermediate.dense`, 128, WIDTH), ...dense(`${layer}.output.dense`, WIDTH, 128) },
    { ...norm(`${layer}.attention.output`), ...norm(`${layer}.output`) },
  ]);
  const tensors = Object.assign({}, ...layers, norm("embeddings"), dense("pooler.dense", WIDTH, WIDTH), {
    "embeddings.word_embeddings.weight": matrix([PIECES.length, WIDTH], 2),
    "embeddings.position_embeddings.weight": matrix([POSITIONS, WIDTH]),
    "embeddings.token_type_embeddings.weight": matrix([2, WIDTH]),
    ...(scores && dense("classifier", Object.keys(config.id2label ?? [0]).length, WIDTH, 3)),
  });
  writeJson(folder, "config.json", {
    architectures: [scores ? "BertForSequenceClassification" : "BertModel"],
    ...{ vocab_size: PIECES.length, hidden_size: WIDTH, intermediate_size: 128, num_hidden_layers: 2 },
    ...{ num_attention_heads: 2, max_position_embeddings: POSITIONS, id2label: { 0: "LABEL_0" }, ...config },
  });
  writeJson(folder, "tokenizer.json", {
    added_tokens: SPECIALS.map((content, id) => ({ id, content, special: true })),
    normalizer: { type: "BertNormalizer", lowercase: true },
    pre_tokenizer: { type: "BertPreTokenizer" },
    model: {
      ...{ type: "WordPiece", continuing_subword_prefix: "##", max_input_chars_per_word: 100 },
      vocab: Object.fromEntries(PIECES.map((piece, id) => [piece, id])),
    },
  });
  writeSafetensors(join(folder, "model.safetensors"), tensors);
  if (!scores) declarePooling(folder, { pooling_mode_mean_tokens: true, pooling_mode_cls_token: false });
  return folder;
}

export const END_OF_TEXT = 257;

/** As Qwen3-Embedding is: a language model's class, and a closing token that is not its `eos_token`. */
export function writeTinyQwen3Embedder(folder) {
  writeTinyCheckpoint(folder, "qwen3");
  const single = [{ Sequence: { id: "A" } }, { SpecialToken: { id: "<|endoftext|>" } }];
  writeJson(folder, "tokenizer.json", { ...tinyTokenizer(), post_processor: { type: "TemplateProcessing", single } });
  declarePooling(folder, { pooling_mode: "lasttoken" });
  return folder;
}

/** The flags that make a reranker of the tiny Qwen3 chat model, which has no tokens for whole words. */
export const AS_RERANKER = [
  "--hf-overrides",
  JSON.stringify({
    architectures: ["Qwen3ForSequenceClassification"],
    classifier_from_token: ["n", "y"],
    is_original_qwen3_reranker: true,
  }),
];

// Maps BERT's WordPiece tokenizer.

import { join } from "node:path";
import { WORD_LIST } from "../../checkpoint/modules.ts";
import { Unsupported } from "../../checkpoint/unsupported.ts";
import { JsonFields, readJsonFields, readText } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { POOLING_KEYS } from "../../metadata/pooling.ts";
import { SPACE_MARK, steps } from "./pipeline.ts";

/** What tokenizer.json would hold, for a checkpoint that is older than that file and has only vocab.txt. */
export function readWordList(folder: string): JsonFields {
  const [path, config] = [join(folder, WORD_LIST), readJsonFields(join(folder, "tokenizer_config.json"))];
  const kind = config.string("tokenizer_class") ?? "BertTokenizer";
  if (!/^(Distil)?BertTokenizer(Fast)?$/.test(kind) || config.flag("do_basic_tokenize") === false) {
    throw new Unsupported(`it has no tokenizer.json, and its ${kind} does not split text as BERT's does`);
  }
  const pieces = readText(path)
    .replace(/\r?\n$/, "")
    .split(/\r?\n/);
  const added = Object.entries(readJsonFields(join(folder, "added_tokens.json")).json);
  const specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"].filter((content) => pieces.includes(content));
  const json = {
    added_tokens: [
      ...added.map(([content, id]) => ({ id, content })),
      ...specials.map((content) => ({ id: pieces.indexOf(content), content, special: true })),
    ],
    normalizer: {
      type: "BertNormalizer",
      lowercase: config.flag("do_lower_case") ?? true,
      strip_accents: config.flag("strip_accents") ?? null,
      handle_chinese_chars: config.flag("tokenize_chinese_chars") ?? true,
    },
    pre_tokenizer: { type: "BertPreTokenizer" },
    model: {
      continuing_subword_prefix: "##",
      max_input_chars_per_word: 100,
      vocab: Object.fromEntries(pieces.map((piece, id) => [piece, id])),
    },
  };
  return new JsonFields(json, path);
}

/** BERT marks the pieces that continue a word, and libllama those that start one. */
export function respell(piece: string): string {
  return /^##./.test(piece) ? piece.slice(2) : SPACE_MARK + piece;
}

/** The keys for BERT's tokenizer, other than its list of tokens. */
export function mapWordPiece(tokenizer: JsonFields, ids: ReadonlyMap<string, number>, config: JsonFields): Metadata {
  const [normalizer, model] = [tokenizer.section("normalizer"), tokenizer.section("model")];
  const isUsual =
    normalizer.string("type") === "BertNormalizer" &&
    normalizer.flag("clean_text") !== false &&
    normalizer.flag("handle_chinese_chars") !== false &&
    tokenizer.section("pre_tokenizer").string("type") === "BertPreTokenizer" &&
    model.string("continuing_subword_prefix") === "##";
  if (!isUsual) throw new Unsupported("its WordPiece tokenizer does not clean and split text as BERT's does");
  const frame = steps(tokenizer.section("post_processor")).flatMap((step) => step.sections("single"));
  const [first = "[CLS]", last = "[SEP]"] = frame.flatMap((part) => part.section("SpecialToken").string("id") ?? []);
  const id = (spelling: string): { u32: number } => {
    const u32 = ids.get(spelling);
    if (u32 === undefined) throw new Unsupported(`its tokenizer has no token ${spelling}`);
    return { u32 };
  };
  const lowercase = normalizer.flag("lowercase") ?? true;
  return {
    "tokenizer.ggml.model": "bert",
    "tokenizer.ggml.token_type_count": { u32: config.size("type_vocab_size", 2) },
    "tokenizer.ggml.bos_token_id": id(first),
    "tokenizer.ggml.eos_token_id": id(last),
    "tokenizer.ggml.seperator_token_id": id(last),
    "tokenizer.ggml.unknown_token_id": id(model.string("unk_token") ?? "[UNK]"),
    "tokenizer.ggml.normalizer.lowercase": lowercase,
    // libllama's own stripping also drops Indic vowel signs, and all but the first letter of a Hangul syllable.
    "tokenizer.ggml.normalizer.strip_accents": false,
    [POOLING_KEYS.stripsMarks]: normalizer.flag("strip_accents") ?? lowercase,
  };
}

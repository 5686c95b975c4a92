// Maps BERT's WordPiece tokenizer.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { POOLING_KEYS } from "../../metadata/pooling.ts";
import { SPACE_MARK, steps } from "./pipeline.ts";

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

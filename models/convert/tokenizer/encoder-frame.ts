// Maps the tokens that RoBERTa's tokenizers put around a text, and between the two texts of a pair.

import { join } from "node:path";
import { type JsonFields, readJsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { steps } from "./pipeline.ts";

/** For BERT's graph with a tokenizer other than WordPiece, whose own keys say all this. */
export function mapEncoderFrame(folder: string, config: JsonFields): Metadata {
  const tokenizer = readJsonFields(join(folder, "tokenizer.json"));
  const model = tokenizer.section("model");
  if (!model.list("merges") && !Array.isArray(model.get("vocab"))) return {};
  const processors = steps(tokenizer.section("post_processor"));
  const own = processors.find((step) => step.string("type") === "RobertaProcessing");
  const [first, last] = ["cls", "sep"].map((key) => ({ u32: Number(own?.list(key)?.[1]) }));
  // [<s>, A, </s>, </s>, B, </s>], of which the first </s> is the closing token.
  const template = processors.find((step) => step.sections("pair").length === 6);
  const spelling = template?.sections("pair")[3]?.section("SpecialToken").string("id") ?? "";
  const second = template?.section("special_tokens").section(spelling).list("ids")?.[0];
  return {
    "tokenizer.ggml.token_type_count": { u32: config.size("type_vocab_size", 2) },
    "tokenizer.ggml.seperator_token_id": typeof second === "number" ? { u32: second } : undefined,
    ...(own && {
      "tokenizer.ggml.bos_token_id": first,
      "tokenizer.ggml.eos_token_id": last,
      "tokenizer.ggml.seperator_token_id": last,
      "tokenizer.ggml.add_bos_token": true,
      "tokenizer.ggml.add_eos_token": true,
    }),
  };
}

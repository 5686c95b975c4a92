// Completes a Whisper checkpoint's generation config, which older and fine-tuned ones have only parts of.

import { join } from "node:path";
import type { Json, JsonObject } from "../../../common/json.ts";
import { type JsonFields, readJsonFields } from "../../files/json-fields.ts";
import { laidOver } from "../../gguf/speech.ts";

/** The first releases' English-only models have one token fewer than this. */
const MULTILINGUAL_VOCABULARY = 51865;

/** What the file lacks comes from the model's config, and from the spellings of the tokenizer's special tokens. */
export function completeGeneration(folder: string, config: JsonFields): JsonFields {
  const added = readJsonFields(join(folder, "tokenizer.json")).sections("added_tokens");
  const ids = new Map(added.map((token) => [token.string("content") ?? "", token.number("id") ?? null]));
  const id = (name: string): Json => ids.get(`<|${name}|>`) ?? null;
  const inferred: JsonObject = {
    decoder_start_token_id: id("startoftranscript"),
    eos_token_id: id("endoftext"),
    prev_sot_token_id: id("startofprev"),
    no_timestamps_token_id: id("notimestamps"),
    is_multilingual: config.size("vocab_size") >= MULTILINGUAL_VOCABULARY,
    lang_to_id: Object.fromEntries([...ids].filter(([spelling]) => /^<\|[a-z]{2,3}\|>$/.test(spelling))),
    task_to_id: { transcribe: id("transcribe"), translate: id("translate") },
    suppress_tokens: config.get("suppress_tokens") ?? [],
  };
  return laidOver(inferred, readJsonFields(join(folder, "generation_config.json")));
}

// Maps a BPE tokenizer's normaliser and pre-tokenizer.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Metadata } from "../../gguf/write.ts";
import { DIGIT, GPT2, preTokenizerName } from "./pre-tokenizers.ts";

export const SPACE_MARK = "▁";

/** One stage of tokenizer.json as a flat list, such as the normalizers inside a Sequence. */
export function steps(stage: JsonFields): JsonFields[] {
  const type = stage.string("type");
  if (type !== "Sequence") return type === undefined ? [] : [stage];
  return ["normalizers", "pretokenizers", "processors"].flatMap((key) => stage.sections(key)).flatMap(steps);
}

function refuse(step: JsonFields): Unsupported {
  return new Unsupported(`the engine's tokenizer has no step like its ${JSON.stringify(step.json).slice(0, 200)}`);
}

/** The keys for what happens to text before BPE. Any step that they cannot express is refused. */
export function mapPipeline(tokenizer: JsonFields, config: JsonFields): Metadata {
  const all = [...steps(tokenizer.section("normalizer")), ...steps(tokenizer.section("pre_tokenizer"))];
  const form = all.find((step) => /^NFK?C$/.test(step.string("type") ?? ""));
  const rest = all.filter((step) => step !== form);
  const model = tokenizer.section("model");
  const isByteLevel = rest.at(-1)?.string("type") === "ByteLevel";
  return {
    ...(isByteLevel ? byteLevel(rest, model, config) : sentencePiece(rest, model)),
    "plumbline.tokenizer.normalizer": form?.string("type"),
  };
}

function byteLevel(pipeline: readonly JsonFields[], model: JsonFields, config: JsonFields): Metadata {
  // Qwen3.5 states its pattern twice. Quantisers that save the tokenizer again have put Qwen2's in tokenizer.json.
  const stated = config.string("pretokenize_regex");
  const patterns = stated ? [stated] : pipeline.flatMap(splitPatterns);
  const name = preTokenizerName(patterns, model.flag("ignore_merges") ?? false);
  if (!name) throw new Unsupported(`the engine's tokenizer cannot split text by ${JSON.stringify(patterns)}`);
  return { "tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": name };
}

function splitPatterns(step: JsonFields): string[] {
  const type = step.string("type");
  if (type === "ByteLevel" && !step.flag("add_prefix_space")) return step.flag("use_regex") === false ? [] : [GPT2];
  if (type === "Digits" && step.flag("individual_digits")) return [DIGIT];
  const pattern = type === "Split" ? step.section("pattern").string("Regex") : undefined;
  // Keeping only the matches is the same as isolating them, for patterns that match all text.
  if (pattern && step.string("behavior") === (step.flag("invert") ? "Removed" : "Isolated")) return [pattern];
  throw refuse(step);
}

/** BPE over whole runs of text with spaces marked, as in Llama 2, early Mistral and Gemma. */
function sentencePiece(pipeline: readonly JsonFields[], model: JsonFields): Metadata {
  let marksSpaces = false;
  let prefix = "never";
  for (const step of pipeline) {
    const type = step.string("type");
    const isOnSpace = step.section("pattern").string("String") === " ";
    if (type === "Replace" && isOnSpace && step.string("content") === SPACE_MARK) {
      marksSpaces = true;
    } else if (type === "Prepend" && step.string("prepend") === SPACE_MARK) {
      prefix = "unconditional";
    } else if (type === "Metaspace" && step.string("replacement") === SPACE_MARK && step.flag("split") === false) {
      marksSpaces = true;
      prefix = step.string("prepend_scheme") ?? "always";
    } else if (!(type === "Split" && isOnSpace && marksSpaces)) {
      throw refuse(step); // Gemma splits at spaces once none is left, which does nothing.
    }
  }
  if (!marksSpaces || !model.flag("byte_fallback")) {
    throw new Unsupported("its tokenizer is neither byte-level BPE nor SentencePiece BPE with byte fallback");
  }
  return {
    "tokenizer.ggml.model": "llama",
    "tokenizer.ggml.add_space_prefix": prefix !== "never",
    "plumbline.tokenizer.space_prefix": prefix === "first" || prefix === "always" ? prefix : undefined,
  };
}

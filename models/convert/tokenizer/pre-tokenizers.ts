// Finds libllama's name for a pre-tokenizer's regular expressions.
// libllama does not take a pattern: it has a fixed set of pre-tokenizers, each known by a name.
// These are the patterns as tokenizer.json files spell them, and the names that stand for them.
// ffi/native/tokenizer/patterns.cpp splits by each of them.

import { MORE_PRE_TOKENIZERS } from "./more-patterns.ts";

const CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const LEAD = String.raw`[^\r\n\p{L}\p{N}]?`;
const UPPER = String.raw`[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`;
const LOWER = String.raw`[\p{Ll}\p{Lm}\p{Lo}\p{M}]`;
const SPACES = String.raw`\s*[\r\n]+|\s+(?!\S)|\s+`;

/** What ByteLevel splits by when it has `use_regex`. */
export const GPT2: string = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;
/** What Digits splits by when it has `individual_digits`. */
export const DIGIT: string = String.raw`\p{N}`;

const LLAMA3 = String.raw`${CONTRACTIONS}|${LEAD}\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const QWEN2 = String.raw`${CONTRACTIONS}|${LEAD}\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|${SPACES}`;
const QWEN35 = String.raw`${CONTRACTIONS}|${LEAD}[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|${SPACES}`;
/** Llama 3's pattern in tiktoken's shorter spelling, as LFM2.5 has it. */
const CL100K =
  String.raw`'(?i:[sdmt]|ll|ve|re)|${LEAD}\p{L}+|\p{N}{1,3}|` +
  String.raw` ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s`;

function byCase(ending: string, digits: string): string {
  const words = `${LEAD}${UPPER}*${LOWER}+${ending}|${LEAD}${UPPER}+${LOWER}*${ending}`;
  return String.raw`${words}|${digits}| ?[^\s\p{L}\p{N}]+[\r\n/]*|${SPACES}`;
}

const TEKKEN = byCase("", DIGIT);
const O200K = byCase(`${CONTRACTIONS}?`, `${DIGIT}{1,3}`);

/** `wholeWords` is the BPE's `ignore_merges`: a word in the vocabulary is one token, whatever the merges say. */
const PRE_TOKENIZERS = [
  { name: "gpt-2", patterns: [GPT2], wholeWords: false },
  { name: "smollm", patterns: [DIGIT, GPT2], wholeWords: false },
  { name: "llama-bpe", patterns: [LLAMA3], wholeWords: true },
  { name: "dbrx", patterns: [LLAMA3], wholeWords: false },
  { name: "llama-bpe", patterns: [CL100K], wholeWords: true },
  { name: "dbrx", patterns: [CL100K], wholeWords: false },
  { name: "qwen2", patterns: [QWEN2], wholeWords: false },
  { name: "qwen35", patterns: [QWEN35], wholeWords: false },
  { name: "tekken", patterns: [TEKKEN], wholeWords: true },
  // Not "gpt-4o", which has no whole words, and with which llama.cpp cuts words at combining marks.
  { name: "granite-embed-multi-97m", patterns: [O200K], wholeWords: true },
  ...MORE_PRE_TOKENIZERS,
] as const;

/** libllama's name for splitting by these patterns in turn. */
export function preTokenizerName(patterns: readonly string[], wholeWords: boolean): string | undefined {
  // Some files hold a line break itself where others hold its escape.
  const spelled = patterns.map((pattern) => pattern.replaceAll("\r", "\\r").replaceAll("\n", "\\n"));
  const matches = PRE_TOKENIZERS.filter((known) => known.patterns.join("\n") === spelled.join("\n"));
  return (matches.find((known) => known.wholeWords === wholeWords) ?? matches[0])?.name;
}

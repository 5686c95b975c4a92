// Writes the prompt with which a code model fills the gap between two texts.

import { Refusal } from "../refusal.ts";
import type { Span, Vocabulary } from "../tokenizer/vocabulary.ts";

interface Layout {
  /** The markers before the first text, between the two, and after the second. */
  readonly markers: readonly string[];
  readonly suffixFirst?: true;
}

const LAYOUTS: readonly Layout[] = [
  // Qwen and CodeGemma.
  { markers: ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"] },
  // StarCoder and Granite.
  { markers: ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"] },
  // DeepSeek.
  { markers: ["<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"] },
  // GLM.
  { markers: ["<|code_prefix|>", "<|code_suffix|>", "<|code_middle|>"] },
  // Seed-Coder.
  { markers: ["<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>"], suffixFirst: true },
  // Codestral.
  { markers: ["[SUFFIX]", "[PREFIX]"], suffixFirst: true },
];

/** What follows a filled gap in training. An instruct model's own end token is that of a chat turn. */
const ENDS = ["<|endoftext|>", "<|fim_pad|>", "<fim_pad>", "<|file_sep|>", "<file_sep>", "<|file_separator|>"];

function layoutOf(vocabulary: Vocabulary): Layout {
  const layout = LAYOUTS.find(({ markers }) => markers.every((marker) => vocabulary.marker(marker) !== undefined));
  if (layout) return layout;
  const advice = "Serve a code model that has them, or leave this out.";
  throw new Refusal(`This model has no fill-in-the-middle tokens, such as <|fim_suffix|>. ${advice}`, ["suffix"]);
}

/** Both texts are a user's file, so a marker that is spelled in one stays text. */
export function gapPrompt(vocabulary: Vocabulary, prefix: string, suffix: string): Span[] {
  const { markers, suffixFirst } = layoutOf(vocabulary);
  const texts = suffixFirst ? [suffix, prefix] : [prefix, suffix];
  return markers.flatMap((marker, index) => [
    { text: marker, trusted: true },
    { text: texts[index] ?? "", trusted: false },
  ]);
}

/** The tokens that end a filling, beside the model's own end tokens. */
export function gapEnds(vocabulary: Vocabulary): number[] {
  return [...layoutOf(vocabulary).markers, ...ENDS].flatMap((marker) => vocabulary.marker(marker) ?? []);
}

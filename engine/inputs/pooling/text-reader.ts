// Tokenises a text for a pooling model, no further than is needed to know whether it fits.

import type { Pooling } from "../../../models/metadata/pooling.ts";
import type { Span, Vocabulary } from "../../tokenizer/vocabulary.ts";

/** A text, or one end of it, with its tokens. */
export interface TokenizedText {
  readonly text: string;
  readonly tokens: readonly number[];
  /** False if reading stopped at a part that already has too many tokens. */
  readonly whole: boolean;
}

/** Far more than the tokens that cutting a text can change. */
const CUT_ERROR_TOKENS = 128;
const FIRST_LOOK_CHARACTERS = 16_384;
/** WordPiece gives up on a word of over 100 characters, and libllama does not. Ideographs are words by themselves. */
const WORD = String.raw`[^\s\p{P}!-/:-@\[-\x60{-~\p{Ideographic}]`;
const LONG_WORD = new RegExp(`(?<!${WORD})${WORD}{101,}`, "u");

/** The tokens of a client's text, none of which is a marker that it spells. */
export function* tokenizeInRuns(
  encode: (spans: readonly Span[]) => Iterable<number[]>,
  { wordPiece }: Pooling,
  text: string,
): Generator<number[]> {
  const plain = wordPiece?.stripsMarks ? text.normalize("NFD").replace(/\p{Mn}/gu, "") : text;
  for (const [index, part] of (wordPiece ? plain.split(LONG_WORD) : [plain]).entries()) {
    if (wordPiece && index > 0) yield [wordPiece.unknown];
    yield* encode([{ text: part, trusted: false }]);
  }
}

export function tokenize(vocabulary: Vocabulary, pooling: Pooling, text: string): number[] {
  return [...tokenizeInRuns((spans) => [vocabulary.encode(spans)], pooling, text)].flat();
}

/** Tokenises a text only as far as it takes to get past `most` tokens, so that a huge one costs little. */
export function read(encode: (text: string) => number[], text: string, most: number, fromEnd: boolean): TokenizedText {
  for (let length = FIRST_LOOK_CHARACTERS + 8 * most; ; length *= 4) {
    const part = fromEnd ? text.slice(-length) : text.slice(0, length);
    const tokens = encode(part);
    const whole = part.length === text.length;
    if (whole || tokens.length > most + CUT_ERROR_TOKENS) return { text: part, tokens, whole };
  }
}

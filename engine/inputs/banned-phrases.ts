// Turns a request's bad words into the runs of tokens that may not be generated.

import type { Vocabulary } from "../tokenizer/vocabulary.ts";

/** Each word is banned with and without a space before it. As in vLLM, a marker's spelling bans that marker. */
export function bannedPhrases(vocabulary: Vocabulary, words: readonly string[]): number[][] {
  const encode = (text: string): number[] => vocabulary.encode([{ text, trusted: true }]);
  // SentencePiece puts a space before any text, so the word alone is found after a line break.
  const lead = vocabulary.addsSpace ? "\n" : "";
  const leading = lead ? encode(lead) : [];
  const phrases = words.flatMap((sent) => {
    const word = sent.toWellFormed().trimStart();
    if (word === "") return [encode(sent)];
    const alone = encode(lead + word);
    const spaced = encode(vocabulary.addsSpace ? word : ` ${word}`);
    return leading.every((token, index) => alone[index] === token) ? [alone.slice(leading.length), spaced] : [spaced];
  });
  return phrases.filter((phrase) => phrase.length > 0);
}

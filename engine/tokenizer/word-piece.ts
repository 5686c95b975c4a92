// BERT's tokenizer: cleaning, splitting into words, and WordPiece. libllama's differs from it on many characters.

import { forEachCharacter, Is, without } from "./characters.ts";
import { normalize } from "./normalize.ts";

export interface WordPieceSettings {
  /** By spelling. A piece that starts a word has a space before it. */
  readonly pieces: ReadonlyMap<string, number>;
  readonly unknown: number;
  readonly lowercases: boolean;
  readonly stripsAccents: boolean;
}

/** A word of more characters is unknown. */
const LONGEST_WORD = 100;
/** Cleaning makes several copies of what it is given. */
const SLICE_CHARACTERS = 65_536;

export class WordPiece {
  private readonly longestPiece: number;

  constructor(private readonly settings: WordPieceSettings) {
    this.longestPiece = settings.pieces.keys().reduce((most, piece) => Math.max(most, piece.length), 0);
  }

  encode(text: string): Int32Array {
    const tokens: number[] = [];
    let [word, characters] = ["", 0];
    const endWord = (): void => {
      if (characters > LONGEST_WORD) tokens.push(this.settings.unknown);
      else this.addWord(word, tokens);
      [word, characters] = ["", 0];
    };
    for (const slice of slices(text.toWellFormed())) {
      const clean = this.clean(slice);
      forEachCharacter(clean, (classes, start, end) => {
        const standsAlone = classes & (Is.bertPunctuation | Is.bertIdeograph);
        if (standsAlone || classes & Is.bertSpace) endWord();
        if (!(classes & Is.bertSpace) && ++characters <= LONGEST_WORD) word += clean.slice(start, end);
        if (standsAlone) endWord();
      });
    }
    endWord();
    return new Int32Array(tokens);
  }

  private clean(text: string): string {
    let clean = without(text, Is.bertControl);
    if (this.settings.stripsAccents) clean = without(normalize(clean, "NFD"), Is.bertAccent);
    // The library lowers one character at a time, so it has no final sigma.
    return this.settings.lowercases ? clean.replaceAll("Σ", "σ").toLowerCase() : clean;
  }

  /** The longest piece that fits, again and again. If none does, the whole word is unknown. */
  private addWord(word: string, tokens: number[]): void {
    const before = tokens.length;
    for (let rest = word && ` ${word}`; rest !== ""; ) {
      let length = Math.min(rest.length, this.longestPiece);
      while (length > 0 && !this.settings.pieces.has(rest.slice(0, length))) length--;
      const token = this.settings.pieces.get(rest.slice(0, length));
      if (token === undefined) {
        tokens.length = before;
        tokens.push(this.settings.unknown);
        return;
      }
      tokens.push(token);
      rest = rest.slice(length);
    }
  }
}

function* slices(text: string): Generator<string> {
  for (let start = 0; start < text.length; ) {
    const cutsPair = (text.codePointAt(start + SLICE_CHARACTERS - 1) ?? 0) > 0xffff;
    const end = start + SLICE_CHARACTERS + Number(cutsPair);
    yield text.slice(start, end);
    start = end;
  }
}

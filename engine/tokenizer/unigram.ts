// The Unigram tokenizer of XLM-R: splitting into words, and each word's likeliest pieces. libllama's normalises and
// splits as SentencePiece does, which is not as Transformers does.

import { CharacterMap } from "./character-map.ts";
import { ROOT, slotOf, type UnigramTables } from "./unigram-tables.ts";

const [SPACE, SPACE_MARK] = [0x20, 0x2581];
/** An unknown character scores this much below the worst piece. */
const UNKNOWN_PENALTY = 10;
/** A longer word is cut, which bounds the memory of the search. */
const LONGEST_WORD = 1 << 18;

function isWhiteSpace(unit: number): boolean {
  if (unit < 0x85) return unit === SPACE || (unit >= 0x09 && unit <= 0x0d);
  if (unit < 0x2000) return unit === 0x85 || unit === 0xa0 || unit === 0x1680;
  return unit <= 0x200a || unit === 0x2028 || unit === 0x2029 || unit === 0x202f || unit === 0x205f || unit === 0x3000;
}

const isLowSurrogate = (unit: number): boolean => (unit & 0xfc00) === 0xdc00;

function* withoutEndSpace(pieces: Iterable<string>): Generator<string> {
  let held = "";
  for (const piece of pieces) {
    let end = piece.length;
    while (end > 0 && isWhiteSpace(piece.charCodeAt(end - 1))) end--;
    if (end > 0) yield held + piece.slice(0, end);
    held = (end > 0 ? "" : held) + piece.slice(end);
  }
}

export class Unigram {
  private readonly map: CharacterMap;
  private readonly unknownScore: number;
  private readonly word = new Uint16Array(LONGEST_WORD + 1);
  /** For each place in the word, the best way to get there: its score, its last token, and where that starts. */
  private readonly best = new Float64Array(LONGEST_WORD + 2);
  private readonly lastTokens = new Int32Array(LONGEST_WORD + 2);
  private readonly starts = new Int32Array(LONGEST_WORD + 2);

  constructor(private readonly tables: UnigramTables) {
    this.map = new CharacterMap(tables.characterMap);
    this.unknownScore = tables.scores.reduce((least, score) => Math.min(least, score), 0) - UNKNOWN_PENALTY;
  }

  encode(text: string): Int32Array {
    const { word } = this;
    const { spaces, trimsEnd, addsSpace } = this.tables;
    const [splits, collapses] = [spaces === "split", spaces === "collapse"];
    const normal = this.map.apply(text.toWellFormed());
    const tokens: number[] = [];
    let [length, previous] = [0, 0];
    for (const piece of trimsEnd ? withoutEndSpace(normal) : normal) {
      for (let at = 0; at < piece.length; at++) {
        const unit = piece.charCodeAt(at);
        const repeats = collapses && unit === SPACE && previous === SPACE;
        previous = unit;
        if (repeats) continue;
        const parts = splits && isWhiteSpace(unit);
        const opens = !parts && (unit === SPACE || unit === SPACE_MARK);
        if (parts || opens || (length >= LONGEST_WORD && !isLowSurrogate(unit))) {
          this.addWord(length, tokens);
          length = 0;
        } else if (length === 0 && addsSpace) {
          word[length++] = SPACE_MARK;
        }
        if (!parts) word[length++] = opens ? SPACE_MARK : unit;
      }
    }
    this.addWord(length, tokens);
    return new Int32Array(tokens);
  }

  /** Viterbi's search. Of two ways that score alike the first stays, as in the library. */
  private addWord(length: number, tokens: number[]): void {
    const { word, best, lastTokens, starts } = this;
    const { trie, scores, unknown } = this.tables;
    best.fill(Number.NEGATIVE_INFINITY, 1, length + 1);
    const offer = (start: number, end: number, token: number, score: number): void => {
      const total = (best[start] as number) + score;
      if (total <= (best[end] as number) && best[end] !== Number.NEGATIVE_INFINITY) return;
      best[end] = total;
      lastTokens[end] = token;
      starts[end] = start;
    };
    for (let start = 0; start < length; ) {
      const next = start + (start + 1 < length && isLowSurrogate(word[start + 1] as number) ? 2 : 1);
      let isKnown = false;
      for (let end = start + 1, node = ROOT; end <= length; end++) {
        node = slotOf(trie, node, word[end - 1] as number);
        if (trie.parents[node] === 0) break;
        const token = (trie.tokens[node] as number) - 1;
        if (token < 0) continue;
        offer(start, end, token, scores[token] ?? 0);
        isKnown ||= end === next;
      }
      if (!isKnown) offer(start, next, unknown, this.unknownScore);
      start = next;
    }
    const backwards: number[] = [];
    for (let end = length; end > 0; end = starts[end] as number) {
      const token = lastTokens[end] as number;
      // A run of unknown characters is one token.
      if (token !== unknown || backwards.at(-1) !== unknown) backwards.push(token);
    }
    for (let at = backwards.length - 1; at >= 0; at--) tokens.push(backwards[at] as number);
  }
}

// Turns a window's segments of tokens into text and words, which never split a character.

import { framesPerSecond, type Heard, type TokenSegment } from "../../protocol/speech-job.ts";
import type { Segment, Word } from "../transcriber.ts";

export interface Spelling {
  /** Undefined for a token that is not text. */
  bytes(token: number): Uint8Array | undefined;
  readonly isSpaced: boolean;
}

const seconds = (frame: number): number => frame / framesPerSecond;

/** A character that is cut by a time goes to the later segment. One that the window leaves unfinished is dropped. */
export function writeSegments(heard: Heard, seek: number, spelling: Spelling): Segment[] {
  const { temperature, meanLogprob, compressionRatio, noSpeechProbability } = heard;
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  const segments = heard.segments.map((segment): Segment => {
    const pieces = piecesOf(segment, (token) => decoder.decode(spelling.bytes(token), { stream: true }));
    return {
      text: pieces.map(({ text }) => text).join(""),
      ...{ start: seconds(segment.start), end: seconds(segment.end), seek, tokens: segment.tokens },
      ...{ temperature, meanLogprob, compressionRatio, noSpeechProbability },
      ...(segment.tokenEnds && { words: joinWords(pieces, spelling.isSpaced) }),
    };
  });
  return segments.filter(({ text }) => text.trim() !== "");
}

/** The shortest runs of tokens that give some text. The first token is a time, which ends where the speech starts. */
function piecesOf({ tokens, tokenEnds = [], start }: TokenSegment, decode: (token: number) => string): Word[] {
  const pieces: Word[] = [];
  let from = tokenEnds[0] ?? start;
  for (const [index, token] of tokens.entries()) {
    const [text, to] = [decode(token), tokenEnds[index] ?? start];
    if (text === "") continue;
    pieces.push({ text, start: seconds(from), end: seconds(to) });
    from = to;
  }
  return pieces;
}

const OPENS = /^\s*[\p{Ps}\p{Pi}¡¿"'-]*$/u;
const CLOSES = /^[\p{Pe}\p{Pf}\p{Po}]+$/u;

/** A word keeps the space before it and the punctuation around it. With no spaces, each piece is a word. */
function joinWords(pieces: readonly Word[], isSpaced: boolean): Word[] {
  const words: Word[] = [];
  const lastSpoken = pieces.findLastIndex(({ text }) => text.trim() !== "");
  for (const [index, piece] of pieces.entries()) {
    const last = words.at(-1);
    const continues = index > lastSpoken || (isSpaced ? !/^\s/.test(piece.text) : CLOSES.test(piece.text));
    if (last === undefined || !(continues || OPENS.test(last.text))) words.push(piece);
    else words[words.length - 1] = { text: last.text + piece.text, start: last.start, end: piece.end };
  }
  return words;
}

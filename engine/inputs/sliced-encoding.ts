// Tokenises a long text a slice at a time, so that the work can stop between slices and its memory is bounded.

import type { Span, Vocabulary } from "../tokenizer/vocabulary.ts";

/** In characters. */
export interface SliceSizes {
  /** A slice has at least this many, and goes on for up to as many again to reach the end of a word. */
  readonly slice: number;
  /** Neighbours share at least this many. */
  readonly overlap: number;
}

const SIZES: SliceSizes = { slice: 256 * 1024, overlap: 2048 };
const WORD_END = /\p{L}[ \n]/u;

function between(spans: readonly Span[], start: number, end: number): Span[] {
  const parts: Span[] = [];
  let at = 0;
  for (const { text, trusted } of spans) {
    if (at >= end) break;
    if (at + text.length > start) parts.push({ text: text.slice(Math.max(0, start - at), end - at), trusted });
    at += text.length;
  }
  return parts;
}

/** The end of a word soon after `least`, or else `least` itself. */
function cutAfter(spans: readonly Span[], least: number, reach: number): number {
  let at = least;
  for (const { text } of between(spans, least, least + reach)) {
    const found = WORD_END.exec(text);
    if (found) return at + found.index + found[0].length - 1;
    at += text.length;
  }
  return least;
}

/** Whether `count` tokens of `a` from `from` on equal those of `b` from `at` on. */
function agree(a: readonly number[], from: number, b: readonly number[], at: number, count: number): boolean {
  for (let index = 0; index < count; index++) if (a[from + index] !== b[at + index]) return false;
  return true;
}

/**
 * Yields the tokens of `vocabulary.encode(spans)`, in parts. A cut changes the tokens near it, so slices overlap. The
 * overlap is also tokenised alone: its tokens must end as one slice's do and begin as the next one's do, and the two
 * are joined at its middle, away from both cuts.
 */
export function* encodeInSlices(vocabulary: Vocabulary, spans: readonly Span[], sizes = SIZES): Generator<number[]> {
  const length = spans.reduce((sum, { text }) => sum + text.length, 0);
  const encode = (start: number, end: number): number[] => vocabulary.encode(between(spans, start, end));
  const endAfter = (least: number): number => Math.min(length, cutAfter(spans, least, sizes.slice));
  if (length <= sizes.slice) {
    yield vocabulary.encode(spans);
    return;
  }

  /** In a run such as `aaaa` or `1111`, tokens depend on where it starts, so several starts are tried. */
  function seamOf(tokens: readonly number[], end: number): { start: number; tokens: number[] } | undefined {
    for (let start = end - sizes.overlap; start > end - sizes.overlap * 1.25; start--) {
      const seam = encode(start, end);
      const sure = Math.ceil(seam.length * 0.75);
      if (agree(seam, seam.length - sure, tokens, tokens.length - sure, sure)) return { start, tokens: seam };
    }
    return undefined;
  }

  let [start, end, given] = [0, endAfter(sizes.slice), 0];
  let tokens = encode(start, end);
  while (end < length) {
    const seam = seamOf(tokens, end);
    const further = endAfter(end + (seam ? sizes.slice : end - start));
    const next = seam ? encode(seam.start, further) : [];
    if (seam && agree(seam.tokens, 0, next, 0, Math.ceil(seam.tokens.length * 0.75))) {
      const middle = Math.floor(seam.tokens.length / 2);
      yield tokens.slice(given, tokens.length - (seam.tokens.length - middle));
      [start, end, given, tokens] = [seam.start, further, middle, next];
    } else {
      // No seam holds here, so the slice grows. The empty part lets the caller stop.
      yield [];
      [end, tokens] = [further, encode(start, further)];
    }
  }
  yield tokens.slice(given);
}

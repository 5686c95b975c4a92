// Splits a tag into the model's marker tokens and the text between them.

import type { Vocabulary } from "../tokenizer/vocabulary.ts";

/** The tags come from families' descriptions, so there are few. */
const known = new WeakMap<Vocabulary, Map<string, readonly string[]>>();

/** Most tags are one piece. Kimi's `<|close|>think<|sep|>` is two markers with a word between them. */
export function splitTag(tag: string, vocabulary: Vocabulary): readonly string[] {
  const splits = known.get(vocabulary) ?? new Map<string, readonly string[]>();
  known.set(vocabulary, splits);
  const pieces = splits.get(tag) ?? split(tag, vocabulary);
  splits.set(tag, pieces);
  return pieces;
}

function split(tag: string, vocabulary: Vocabulary): string[] {
  for (let start = 0; start < tag.length; start++) {
    for (let end = tag.length; end > start; end--) {
      if (vocabulary.marker(tag.slice(start, end)) === undefined) continue;
      return [tag.slice(0, start), tag.slice(start, end), ...split(tag.slice(end), vocabulary)].filter(Boolean);
    }
  }
  return tag === "" ? [] : [tag];
}

export interface MarkedTag {
  /** The text before the first marker: all of the tag, if it has none. */
  readonly lead: string;
  readonly marker: string | undefined;
  readonly rest: readonly string[];
}

export function atFirstMarker(tag: string, vocabulary: Vocabulary): MarkedTag {
  const pieces = splitTag(tag, vocabulary);
  const index = pieces.findIndex((piece) => vocabulary.marker(piece) !== undefined);
  if (index < 0) return { lead: tag, marker: undefined, rest: [] };
  return { lead: pieces.slice(0, index).join(""), marker: pieces[index], rest: pieces.slice(index + 1) };
}

/** Whether a tag is a marker and more. Such a marker exists only to build tags, so it is never data in a value. */
export const isCompound = (tag: string, vocabulary: Vocabulary): boolean => splitTag(tag, vocabulary).length > 1;

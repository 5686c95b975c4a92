// Finds the marker tokens in a prompt's trusted text, so that request text never becomes one.

import type { Span } from "./vocabulary.ts";

/** Splits a prompt into runs of text and the spellings of the markers between them: text, marker, text, ..., text. */
export function splitAtMarkers(spans: readonly Span[], markers: RegExp | undefined): string[] {
  const parts: string[] = [];
  let run = "";
  let trusted = "";
  const flush = (): void => {
    const [first = "", ...rest] = markers === undefined ? [trusted] : trusted.split(markers);
    run += first;
    for (const part of rest) {
      parts.push(run);
      run = part;
    }
    trusted = "";
  };
  for (const span of spans) {
    if (span.trusted) trusted += span.text;
    else if (span.text !== "") {
      flush();
      run += span.text;
    }
  }
  flush();
  return [...parts, run];
}

/** Matches and captures any of the spellings, the longest first. */
export function markerPattern(spellings: readonly string[]): RegExp | undefined {
  if (spellings.length === 0) return undefined;
  const longestFirst = spellings.toSorted((a, b) => b.length - a.length);
  return new RegExp(`(${longestFirst.map((spelling) => RegExp.escape(spelling)).join("|")})`);
}

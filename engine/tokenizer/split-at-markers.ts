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
  return spellings.length === 0 ? undefined : new RegExp(`(${prefixTree(spellings)})`);
}

/** A flat list of alternatives would try each of Gemma's 6,000 markers at every `<`. */
function prefixTree(spellings: readonly string[]): string {
  const groups = Map.groupBy(spellings, (spelling) => spelling.charAt(0));
  const branches = [...groups].flatMap(([first, group]) => {
    if (first === "") return [];
    const [one = ""] = group;
    let shared = 1;
    while (shared < one.length && group.every((other) => other[shared] === one[shared])) shared++;
    const rests = group.map((spelling) => spelling.slice(shared));
    return RegExp.escape(one.slice(0, shared)) + (rests.some(Boolean) ? `(?:${prefixTree(rests)})` : "");
  });
  return [...branches, ...(groups.has("") ? [""] : [])].join("|");
}

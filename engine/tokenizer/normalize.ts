// Unicode normalisation as the `tokenizers` library does it, in linear time.

import { forEachCharacter, Is } from "./characters.ts";

/** The runtime sorts a run of combining marks in quadratic time, so a longer run is normalised in parts. */
const MOST_MARKS = 128;
const PARTS_AT_ONCE = 4096;
/** No character below U+00A0 changes in any form. */
const MAY_CHANGE = /[\u00a0-\uffff]/;

/**
 * The runtime is given only the stretches of characters that the library would touch, since it also knows what to do
 * with newer ones. `form` is one that `String.prototype.normalize` takes.
 */
export function normalize(text: string, form: string): string {
  if (!MAY_CHANGE.test(text)) return text;
  let result = "";
  let parts: string[] = [];
  let [copied, stretch, marks] = [0, 0, 0];
  const endStretch = (end: number, next: number): void => {
    const before = text.slice(stretch, end);
    const after = before === "" ? before : before.normalize(form);
    if (after !== before) {
      parts.push(text.slice(copied, stretch), after);
      copied = end;
    }
    if (parts.length >= PARTS_AT_ONCE) [result, parts] = [result + parts.join(""), []];
    [stretch, marks] = [next, 0];
  };
  forEachCharacter(text, (classes, start, end) => {
    if (!(classes & Is.normalizes)) return endStretch(start, end);
    if (classes & Is.combining && marks === MOST_MARKS) endStretch(start, start);
    marks = classes & Is.combining ? marks + 1 : 0;
  });
  endStretch(text.length, text.length);
  return result + parts.join("") + text.slice(copied);
}

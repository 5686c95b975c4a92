// Strings that remember which parts the template wrote. Only those parts may yield marker tokens.

import type { Span } from "../../tokenizer/vocabulary.ts";
import { CHARACTERS_PER_STEP, checkLength, spend } from "./budget.ts";

/**
 * A string that the template wrote, wholly (no `parts`) or in part. A plain string is always untrusted, so an
 * operation that forgets about trust can lose a marker but never forge one.
 */
export class Traced {
  constructor(
    readonly text: string,
    readonly parts?: readonly Text[],
  ) {}
}

export type Text = string | Traced;

export const trusted = (text: string): Text => new Traced(text);
export const isText = (value: unknown): value is Text => typeof value === "string" || value instanceof Traced;
export const plain = (text: Text): string => (typeof text === "string" ? text : text.text);

export function concat(parts: readonly Text[]): Text {
  if (parts.length === 1) return parts[0] ?? "";
  let whole = "";
  for (const part of parts) {
    whole += plain(part);
    checkLength(whole.length);
  }
  // Doubling an empty string would give it ever more parts.
  return whole !== "" && parts.some((part) => part instanceof Traced) ? new Traced(whole, parts) : whole;
}

export function join(parts: readonly Text[], separator: Text): Text {
  return concat(parts.flatMap((part, index) => (index === 0 ? [part] : [separator, part])));
}

/** The longest runs of equal trust. Iterative, because a template can append to one string thousands of times. */
export function toSpans(text: Text): Span[] {
  const spans: { text: string; trusted: boolean }[] = [];
  const pending = [text];
  for (let next = pending.pop(); next !== undefined; next = pending.pop()) {
    if (next instanceof Traced && next.parts) {
      spend(next.parts.length / CHARACTERS_PER_STEP);
      for (const part of next.parts.toReversed()) pending.push(part);
    } else if (plain(next) !== "") {
      const last = spans.at(-1);
      if (last?.trusted === next instanceof Traced) last.text += plain(next);
      else spans.push({ text: plain(next), trusted: next instanceof Traced });
    }
  }
  return spans;
}

/** Changes each run of text, and keeps its trust. `offset` is where the run starts. */
export function mapRuns(text: Text, change: (run: string, offset: number) => string): Text {
  if (typeof text === "string") return change(text, 0);
  let offset = 0;
  return concat(
    toSpans(text).map((span) => {
      const changed = change(span.text, offset);
      offset += span.text.length;
      return span.trusted ? trusted(changed) : changed;
    }),
  );
}

export function substring(text: Text, start: number, end = plain(text).length): Text {
  if (start === 0 && end === plain(text).length) return text;
  return mapRuns(text, (run, offset) => run.slice(Math.max(0, start - offset), Math.max(0, end - offset)));
}

/** What Python calls whitespace, which is not quite what JavaScript does. */
const SPACES =
  " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

export function strip(text: Text, sides: "left" | "right" | "both", characters = SPACES): Text {
  const whole = plain(text);
  let start = 0;
  let end = whole.length;
  while (sides !== "right" && start < end && characters.includes(whole.charAt(start))) start++;
  while (sides !== "left" && start < end && characters.includes(whole.charAt(end - 1))) end--;
  return substring(text, start, end);
}

/** Python's `str.split`: with no separator, runs of whitespace separate. A negative `limit` is no limit. */
export function split(text: Text, separator: string | undefined, limit = -1): Text[] {
  const source = separator === undefined ? strip(text, "left") : text;
  const pattern = new RegExp(separator === undefined ? `[${SPACES}]+` : RegExp.escape(separator), "gu");
  const parts: Text[] = [];
  let start = 0;
  for (const match of plain(source).matchAll(pattern)) {
    if (parts.length === limit) break;
    parts.push(substring(source, start, match.index));
    start = match.index + match[0].length;
  }
  if (separator !== undefined || start < plain(source).length) parts.push(substring(source, start));
  return parts;
}

// The grammar rules for raw text that runs to the first of several tags.

import { ANY_TEXT, literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { atFirstMarker, isCompound } from "../split-tag.ts";
import { tagRule } from "./parts-rule.ts";

export interface Stop {
  readonly tag: string;
  /** What the text before the tag must be, as a terminal's body. Any text, by default. */
  readonly before?: string;
}

/** What raw text cannot begin with. */
export interface Bar {
  readonly tags: readonly string[];
  /** Terminals' bodies. */
  readonly texts: readonly string[];
}

const SOME_TEXT = "/(?s:.+)/";

/**
 * Text up to and including `stop`, with no marker of `stops` in it. A stop in ordinary tokens is a lazy lexeme, so the
 * first of them ends the text as long as the rules for all are expected together.
 */
export function reachRule(free: FreeText, stop: Stop, stops: readonly Stop[], bar?: Bar): string {
  const { lark, vocabulary } = free;
  const reserved = stops.flatMap(({ tag }) => atFirstMarker(tag, vocabulary).marker ?? []);
  const { lead, marker, rest } = atFirstMarker(stop.tag, vocabulary);
  const barredTexts = bar ? [...bar.texts, ...bar.tags.filter((tag) => !free.isMarker(tag)).map(literal)] : [];
  const condition = barredTexts.length > 0 ? ` & ~(${oneOf(barredTexts)} ${ANY_TEXT})` : "";

  function last(condition: string, mayBeEmpty: boolean): string {
    const body = `(${sequence(stop.before ?? ANY_TEXT, lead && literal(lead))})`;
    if (marker === undefined) return lark.lazy(body + condition);
    const text = lark.terminal(`${body} & ${SOME_TEXT}${condition}`);
    return sequence(
      mayBeEmpty && lead === "" ? optional(text) : text,
      ...[marker, ...rest].map((tag) => free.tag(tag)),
    );
  }

  const direct = last(condition, !bar?.tags.includes(stop.tag));
  const data = free.dataMarker(reserved);
  if (!data) return lark.rule(direct);
  const firstData = free.dataMarker([...reserved, ...(bar?.tags ?? [])]);
  const first = oneOf([`${lark.terminal(SOME_TEXT + condition)} ${data}`, ...(firstData ? [firstData] : [])]);
  return lark.rule(`${direct} | ${first} (${lark.terminal(SOME_TEXT)}? ${data})* ${last("", true)}`);
}

/** Text up to and including its first `tag`. */
export function untilRule(free: FreeText, tag: string): string {
  if (!isCompound(tag, free.vocabulary)) return free.until({ tag });
  return sequence(textWithout(free, tag), tagRule(free, tag));
}

/** Text that stops short of `tag`. It is to be expected together with `untilRule`. */
export function textWithout(free: FreeText, tag: string): string {
  const { marker = tag, rest } = atFirstMarker(tag, free.vocabulary);
  const text = free.text([marker]);
  const [word] = rest;
  if (word === undefined) return text;
  // The marker also begins other tags, and those are part of the text.
  const otherWord = free.lark.terminal(`${SOME_TEXT} & ~(${literal(word)} ${ANY_TEXT})`);
  const data = free.dataMarker([marker]);
  return free.lark.rule(`${text} (${sequence(free.tag(marker), otherWord, data ? optional(data, text) : "")})*`);
}

// The terminals for text that leads from one place in Markdown to another. parser/code-tracker.ts is their twin.

import type { Lark } from "../../grammar/lark.ts";
import { FENCES, type Place } from "../markdown.ts";

export const CODE_PLACES: readonly Place[] = ["span", ...FENCES.keys()];

// Nothing here uses `&` or `~`. Under a repeat, they cost llguidance's lexer more fuel than it has.
const LINE = "/[^\\n]*/";
const BREAK = '"\\n"';
const REST = "[^\\n]*";
const TEXT = "[^`\\n]";
/** What follows a run of backticks, with an even or an odd number of further runs. */
const PAIRS = `(?:${TEXT}+\`+${TEXT}+\`+)*${TEXT}*`;
const UNPAIRED = `${TEXT}+\`+${PAIRS}`;
/** Part of a line, by how many runs of backticks it has. */
const ODD = `/${TEXT}*\`+${PAIRS}/`;
const EVEN = `/${TEXT}*(?:\`+${UNPAIRED})?/`;
/** The start of a line that opens no fence, up to its first backtick. */
const WORDS = `[ \\t]*(?:[^ \\t\`~\\n]${TEXT}*|~{1,2}(?:[^~\`\\n]${TEXT}*)?)`;
const PLAIN_ODD = `/(?:${WORDS}\`+|[ \\t]*\`{1,2})${PAIRS}|[ \\t]*\`{3,}${TEXT}+\`+${UNPAIRED}/`;
const PLAIN_EVEN = `/[ \\t]+|${WORDS}|(?:${WORDS}|[ \\t]*)\`+${UNPAIRED}/`;
const PLAIN = `/[ \\t]*(?:(?:[^ \\t\`~\\n]|\`{1,2}${TEXT}|~{1,2}[^~\\n]|\`{3,}${TEXT}+\`)${REST}|\`{1,2}|~{1,2})?/`;

/** A line that does not close a fence of `least` or more of `mark`. */
function insideLine(mark: string, least: number): string {
  const notAlone = `${mark}+(?:[^ \\t\\r\\n${mark}]|[ \\t\\r]+[^ \\t\\r\\n])`;
  return `/[ \\t]*(?:(?:[^ \\t\\n${mark}]|${notAlone})${REST}|${mark}{1,${least - 1}}[ \\t\\r]*)?/`;
}

/** Gives the terminal for text with no marker in it that starts at `from` and ends at `to`. It may be empty. */
export function placeTerminals(lark: Lark): (from: Exclude<Place, "prose">, to: Place) => string {
  const fences = FENCES.map(({ open, close, mark, least }) => {
    const inside = lark.terminal(`(${BREAK} ${insideLine(mark, least)})*`);
    return { open: `/${open}/`, inside, close: `${BREAK} /${close}/` };
  });
  const block = lark.terminal(fences.map(({ open, inside, close }) => `${open} ${inside} ${close}`).join(" | "));
  const lines = lark.terminal(`((${PLAIN} | ${block}) ${BREAK})*`);

  function fromLine(to: Place): string {
    if (to === "line") return lines;
    if (to === "prose") return `${lines} (${PLAIN_EVEN} | ${block})`;
    return to === "span" ? `${lines} ${PLAIN_ODD}` : `${lines} ${fences[to]?.open} ${fences[to]?.inside}`;
  }

  return (from, to) => {
    const onward = lark.terminal(fromLine(to));
    if (from === "line") return onward;
    const fence = from === "span" ? undefined : fences[from];
    const out = fence ? `${LINE} ${fence.inside} ${fence.close}` : LINE;
    const ways = [`${out} ${BREAK} ${onward}`];
    if (to === from) ways.push(fence ? `${LINE} ${fence.inside}` : EVEN);
    if (to === "prose") ways.push(fence ? out : ODD);
    return lark.terminal(ways.join(" | "));
  };
}

// The grammar rule for an answer that is free text, in which the model may quote a call's markup or make a call.

import { ANY_TEXT, EMPTY, literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import { type FreeText, upTo } from "../../grammar/rules/free-text.ts";
import type { Place } from "../markdown.ts";
import { laterThoughts, type Opening, openingsOf, WORD_CHARACTER } from "../openings.ts";
import { isCompound } from "../split-tag.ts";
import { gap, type Syntax } from "../syntax.ts";
import { partsRule } from "./parts-rule.ts";
import { CODE_PLACES, placeTerminals } from "./places.ts";
import { textWithout, untilRule } from "./until-rule.ts";

export interface AnswerPlan {
  readonly syntax: Syntax;
  /** The rule for calls from the first name on. */
  readonly calls: string;
  readonly names: readonly string[];
  /** False where a thought at the very start has a rule of its own, or the client has begun the answer. */
  readonly mayOpenWithThought: boolean;
}

/** A point from which a stretch of text can run: the answer's start, or just after a marker. */
interface Source {
  readonly rule: string;
  readonly place: Exclude<Place, "prose">;
  /** What the stretch cannot be, as terminals' bodies. */
  readonly barred: readonly string[];
}

const SOME_TEXT = "/(?s:.+)/";
const BLANK = "/[ \\t\\r\\n]*/";

/**
 * A lexeme cannot hold a marker, so the answer is stretches of text with markers between them. There is a rule for
 * each place in Markdown, which derives every beginning of the answer that ends there. Only in prose does an opener
 * with its proof bind the model to a call. Everywhere else the text is free, and the parser judges it.
 */
export function freeAnswerRule(free: FreeText, plan: AnswerPlan): string {
  const { lark, vocabulary } = free;
  const { thought } = plan.syntax;
  const between = placeTerminals(lark);
  const openings = openingsOf(plan.syntax.calls, vocabulary);
  const thinks = thought ? laterThoughts(thought, vocabulary) : "nowhere";
  const thinkMarker = thought && thinks !== "nowhere" && free.isMarker(thought.open[0]) ? thought.open[0] : undefined;
  const special = [...openings.map(({ tag }) => tag), ...(thinkMarker ? [thinkMarker] : [])];
  const [anyMarker, plainMarker] = [free.dataMarker([]), free.dataMarker(special)];

  const [inProse, beforeMarker] = [lark.reserve(), lark.reserve()];
  const start: Source = { rule: "", place: "line", barred: [] };
  const inCode = anyMarker ? CODE_PLACES.map((place) => ({ rule: lark.reserve(), place })) : [];
  const opened = openings
    .filter(({ isMarker }) => isMarker)
    .map((opening) => ({ opening, rule: lark.rule(`${beforeMarker} ${free.tag(opening.tag)}`) }));
  const resumes = plainMarker !== undefined || thinks !== "nowhere";
  const sources: Source[] = [
    start,
    ...[...(resumes ? [{ rule: inProse, place: "line" }] : []), ...inCode].map(
      (source) => ({ ...source, barred: [] }) as Source,
    ),
    ...opened.map(({ opening, rule }): Source => {
      return { rule, place: "line", barred: proofsOf(free, opening, plan.names) };
    }),
  ];

  // Only conditions that a few bytes settle, or the lexer runs out of fuel.
  const narrowed = (body: string, barred: readonly string[]): string =>
    [`(${body})`, ...barred.map((other) => `~(${other})`)].join(" & ");
  const bodyTo = ({ place }: Source, places: readonly Place[]): string => oneOf(places.map((to) => between(place, to)));
  /** The answer's beginnings that end at one of `places`. */
  const reaching = (places: readonly Place[], mayBeBlank = true): string[] =>
    sources.map((source) => {
      const needsText = source === start && !mayBeBlank;
      const text = lark.terminal(narrowed(bodyTo(source, places), [...source.barred, ...(needsText ? [BLANK] : [])]));
      return sequence(source.rule, text);
    });
  /** The same, and then `markup` in ordinary tokens. A blank answer counts as a line's start. */
  const reachingText = (places: readonly Place[], markup: string): string =>
    oneOf(
      sources.map((source) => {
        const before = source === start ? oneOf([bodyTo(source, places), BLANK]) : bodyTo(source, places);
        return sequence(source.rule, lark.lazy(narrowed(`${before} ${markup}`, source.barred)));
      }),
    );

  lark.define(beforeMarker, reaching(["line", "prose"]).join(" | "));
  for (const { rule, place } of inCode) lark.define(rule, `${oneOf(reaching([place]))} ${anyMarker}`);
  const backToProse = plainMarker ? [`${beforeMarker} ${plainMarker}`] : [];
  const endings = sources.map(({ rule, barred }) =>
    sequence(rule, optional(lark.terminal(narrowed(SOME_TEXT, barred)))),
  );

  for (const { opening, rule } of opened) {
    const { proof, provingMarker } = opening;
    const text = proof.length > 0 ? partsRule(free, proof, "any") : "";
    const proved = text && (provingMarker ? lark.terminal(text) : lark.lazy(text));
    endings.push(sequence(rule, proved, partsRule(free, opening.rest, "bounded"), plan.calls));
    const other = free.dataMarker(provingMarker ? [...special, provingMarker] : special);
    if (other) backToProse.push(sequence(rule, provingMarker && proved ? optional(proved) : "", other));
  }
  for (const { tag, ownLine, proof, rest } of openings.filter(({ isMarker }) => !isMarker)) {
    const proved = reachingText(ownLine ? ["line"] : ["line", "prose"], partsRule(free, [tag, ...proof], "any"));
    endings.push(sequence(proved, partsRule(free, rest, "bounded"), plan.calls));
  }
  if (thought && thinks !== "nowhere") {
    const tag = free.tag(thought.open[0]);
    const places: Place[] = thinks === "anywhere" ? ["line", "prose"] : ["line"];
    const inThought = lark.rule(
      thinkMarker ? `${oneOf(reaching(places, plan.mayOpenWithThought))} ${tag}` : reachingText(places, tag),
    );
    backToProse.push(sequence(inThought, untilRule(free, thought.close)));
    if (thinkMarker && thinks === "line")
      backToProse.push(`${oneOf(reaching(["prose"], plan.mayOpenWithThought))} ${tag}`);
    endings.push(sequence(inThought, textWithout(free, thought.close)));
  }
  if (resumes) lark.define(inProse, backToProse.join(" | "));
  return lark.rule(endings.join(" | "));
}

/** The stretches after an opener that are no mention of it. */
function proofsOf(free: FreeText, { proof, provingMarker, provedByWord }: Opening, names: readonly string[]): string[] {
  if (provedByWord) {
    const unusual = names.filter((name) => !new RegExp(`^${WORD_CHARACTER}`).test(name));
    return [EMPTY, `${oneOf([`/${WORD_CHARACTER}/`, ...unusual.map(literal)])} ${ANY_TEXT}`];
  }
  // A proof in text is a lazy lexeme, which ends all others.
  return provingMarker ? [EMPTY, partsRule(free, proof, "any")] : [EMPTY];
}

/** With no tool to call, the model is kept from the openers altogether. `offered` are the tools in the prompt. */
export function answerWithoutCalls(free: FreeText, { calls, frame }: Syntax, offered: readonly string[]): string {
  const { lark, vocabulary } = free;
  const { bare, head } = calls;
  // A list may be an answer, but a model that opens a JSON object here is about to write a call.
  const bareHead = bare && [gap(), ...(bare.length > 0 ? [...bare, ...head] : head.slice(0, 1))];
  const barred = bareHead ? [`${partsRule(free, bareHead, "bounded", offered)} ${ANY_TEXT}`] : [];
  const markers: string[] = [];
  for (const [index, opening] of openingsOf(calls, vocabulary).entries()) {
    const proof = partsRule(free, opening.proof, "bounded");
    if (!opening.isMarker) barred.push(sequence(upTo(opening), /^\w/.test(opening.tag) ? proof : "", ANY_TEXT));
    // The frame is built from the same marker, so the word after the marker is barred instead.
    else if (frame && isCompound(calls.starts[index]?.tag ?? "", vocabulary)) barred.push(proof);
    else markers.push(opening.tag);
  }
  const run = optional(lark.terminal([SOME_TEXT, ...barred.map((text) => `~(${text})`)].join(" & ")));
  const marker = free.dataMarker(markers);
  return lark.rule(marker ? `${run} (${marker} ${run})*` : run);
}

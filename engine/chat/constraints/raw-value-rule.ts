// The grammar rules for a tagged value that may be any text. parser/raw-value.ts reads what they admit.

import { ANY_TEXT, literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { keyNeedsLine } from "../parser/raw-value.ts";
import { isCompound } from "../split-tag.ts";
import { beginnings, type CallSyntax, gap, type TaggedArguments, tagsIn } from "../syntax.ts";
import { partsRule, tagRule } from "./parts-rule.ts";
import { type Bar, reachRule, type Stop } from "./until-rule.ts";

export interface RawValuePlan {
  readonly calls: CallSyntax;
  readonly syntax: TaggedArguments;
  /** The tools that may be called. */
  readonly names: readonly string[];
  readonly isEnforced: boolean;
  /** The spellings of the keys that may follow a value with no closer. Absent if a closer is required. */
  readonly keys: readonly string[] | undefined;
}

/** A value up to and including its closer, the first tag of the call's tail, or the tag before the next key. */
export interface RawValueRules {
  readonly closed: string;
  readonly toTail: string | undefined;
  readonly toKey: string | undefined;
}

const WHITESPACE = "/[ \\t\\r\\n]/";
const LINE_START = "/(?s:.*\\n)?/";

/**
 * Each tag that could end the value ends a lexeme. After it the call may go on, or the value may resume with anything
 * that could not continue the call, and the tag was then data.
 */
export function rawValueRules(free: FreeText, plan: RawValuePlan): RawValueRules {
  const { lark, vocabulary } = free;
  const { calls, syntax, isEnforced, keys } = plan;
  const { valueEnd, beforeKey, afterKey } = syntax;
  const mayBeData = (tag: string): boolean => !isCompound(tag, vocabulary);
  const space = partsRule(free, [gap()], "any");
  const tails = beginnings(calls.tail);

  // Under a schema, a closer in its usual form is final, so that the grammar can insist on what must come next.
  const splits = isEnforced && syntax.padded === true;
  const closer: Stop = { tag: valueEnd, before: splits ? LINE_START : undefined };
  const inlineCloser = splits ? { tag: valueEnd, before: "/(?s:.*)[^\\n]/" } : undefined;
  const tail: Stop | undefined = keys && tails[0] && { tag: tails[0].tag };
  // With no schema to enforce, the next key may as well be data to the grammar.
  const key: Stop | undefined =
    keys && (keys.length > 0 || !mayBeData(beforeKey))
      ? { tag: beforeKey, before: keyNeedsLine(syntax, vocabulary) ? `${ANY_TEXT} "\\n"` : undefined }
      : undefined;
  const stops = [closer, inlineCloser, tail, key].filter((stop) => stop !== undefined);

  const reached = new Map(stops.map((stop) => [stop, lark.reserve()]));
  const pauses: { rule: string; bar: Bar }[] = [];
  const pause = (stop: Stop | undefined, after: string, bar: Bar): void => {
    if (stop && mayBeData(stop.tag)) pauses.push({ rule: lark.rule(sequence(reached.get(stop) ?? "", after)), bar });
  };
  const onward = [beforeKey, ...tails.map(({ tag }) => tag)];
  pause(isEnforced ? inlineCloser : closer, space, { tags: onward, texts: [WHITESPACE] });
  const keyEnd = free.isMarker(afterKey[0]) ? "" : afterKey[0];
  pause(key, "", { tags: [], texts: (keys ?? []).map((name) => literal(name + keyEnd)) });

  const again = tagsIn(calls.again);
  const closing = tagsIn([...(tails[0]?.rest ?? []), ...(calls.end ?? [])]);
  const beforeName = calls.single ? undefined : again.at(-1);
  const passed = [...closing, ...(calls.single ? [] : again.slice(0, -1))].map((tag) => tagRule(free, tag));
  const markup = sequence(passed.length > 0 ? `(${space} ${oneOf(passed)})*` : "", space);
  const needsLine = key?.before !== undefined;
  pause(tail, markup, { tags: [...closing, ...again, ...(needsLine ? [beforeKey] : [])], texts: [WHITESPACE] });
  if (beforeName)
    pause(tail, sequence(markup, tagRule(free, beforeName)), { tags: [], texts: plan.names.map(literal) });

  for (const [stop, name] of reached) {
    const resumed = pauses.map(({ rule, bar }) => `${rule} ${reachRule(free, stop, stops, bar)}`);
    lark.define(name, [reachRule(free, stop, stops), ...resumed].join(" | "));
  }
  const doubled = splits ? optional(space, tagRule(free, valueEnd)) : "";
  const closers = [sequence(reached.get(closer) ?? "", doubled), inlineCloser && reached.get(inlineCloser)];
  return {
    closed: lark.rule(closers.filter(Boolean).join(" | ")),
    toTail: tail && reached.get(tail),
    toKey: key && reached.get(key),
  };
}

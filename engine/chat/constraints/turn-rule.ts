// The grammar rule for a whole assistant turn: reasoning, text and tool calls.

import { literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import type { FreeText } from "../../grammar/rules/free-text.ts";
import { SPACE } from "../../grammar/rules/notation.ts";
import { splitHead } from "../openings.ts";
import type { Start } from "../parser/setup.ts";
import { type ChannelSyntax, gap, type Part, type Syntax, type ThoughtSyntax, tagsIn } from "../syntax.ts";
import { answerWithoutCalls, freeAnswerRule } from "./answer-rule.ts";
import { type Gaps, partsRule, tagRule } from "./parts-rule.ts";
import { textWithout, untilRule } from "./until-rule.ts";

/** What a turn may hold, with the rules for its leaves already written. */
export interface TurnPlan {
  readonly syntax: Syntax;
  readonly start: Start;
  readonly gaps: Gaps;
  /** The names of the tools that may be called, under the rule for their arguments and tail. */
  readonly tools: ReadonlyMap<string, readonly string[]>;
  /** The names of all the tools in the prompt. */
  readonly offered: readonly string[];
  readonly mustCall: boolean;
  /** Whether any arguments are held to a schema. */
  readonly hasSchemas: boolean;
  readonly format?: { readonly rule: string; readonly isJson: boolean };
  /** Whether the engine may close a thought at any token. */
  readonly hasBudget: boolean;
}

/** What follows a call's marker when the model only mentions it in prose. No real call continues this way. */
const MENTION = "/(?: [^\\s{<\\[]|[`'\",.:;!?*)]|[^\\x00-\\x7F])(?s:.*)/";

/** The rule for a whole turn. It follows the steps of the parser, which can therefore read all that it admits. */
export function turnRule(free: FreeText, plan: TurnPlan): string {
  const { channels, thought } = plan.syntax;
  const turn = new TurnRules(free, plan);
  return channels && thought ? turn.messages(channels, thought) : turn.inline();
}

/**
 * A call inside a thought may end the turn. If a schema or format is enforced, the grammar constrains it too.
 * It cannot where the engine may close the thought in mid-call, or where the tags are not tokens.
 */
export function constrainsThoughtCalls(
  free: FreeText,
  { syntax, tools, hasSchemas, format, hasBudget }: TurnPlan,
): boolean {
  const tags = [syntax.thought?.open[0], syntax.thought?.close, syntax.calls.starts[0]?.tag];
  const isNeeded = tools.size > 0 && (hasSchemas || format !== undefined);
  return isNeeded && !hasBudget && tags.every((tag) => tag !== undefined && free.isMarker(tag));
}

class TurnRules {
  readonly #space: string;
  readonly #openers: readonly string[];
  /** Calls from the first name on, if any tool may be called. */
  readonly #named: string | undefined;
  /** Calls from the first head on, if any tool may be called. */
  readonly #run: string | undefined;
  /** Whether the model may write what it likes, and stop where it likes. */
  readonly #isFree: boolean;

  constructor(
    private readonly free: FreeText,
    private readonly plan: TurnPlan,
  ) {
    this.#space = optional(free.lark.terminal(SPACE));
    this.#openers = plan.syntax.calls.starts.map(({ tag }) => tag);
    this.#named = plan.tools.size > 0 ? this.#callsFromName() : undefined;
    this.#run = this.#named && free.lark.rule(sequence(this.#parts(splitHead(plan.syntax.calls).before), this.#named));
    this.#isFree = !plan.mustCall && !plan.format;
  }

  inline(): string {
    const { syntax, start, format } = this.plan;
    const { thought } = syntax;
    const answer = this.free.lark.rule(this.#isFree ? this.#freeAnswer() : this.#boundAnswer());
    const direct = this.#isFree || (format && !format.isJson) ? answer : sequence(this.#leadingSpace(), answer);
    if (!thought || (start !== "fresh" && start !== "thinking")) return direct;
    // The parser removes this padding, so where whitespace could be part of the answer, the padding must be there.
    const padding = this.#isFree ? "" : format && !format.isJson ? literal(thought.padding[2]) : this.#space;
    const rest = this.#thought(thought, sequence(padding, answer));
    if (start === "thinking") return rest;
    const lead = syntax.lead ? optional(this.#parts(syntax.lead)) : "";
    return sequence(lead, oneOf([sequence(this.#space, this.#parts(thought.open), rest), direct]));
  }

  messages(channels: ChannelSyntax, thought: ThoughtSyntax): string {
    const { free } = this;
    const { start, format, mustCall, hasBudget } = this.plan;
    const text = free.text([thought.close]);
    const body = format ? sequence(format.isJson ? this.#space : "", format.rule) : text;
    const answer = sequence(body, this.#isFree ? optional(free.tag(thought.close)) : "");
    const close = sequence(free.tag(thought.close), this.#parts(channels.next));
    const aside = sequence(this.#parts(thought.open), text);
    const preamble = sequence(this.#parts(channels.preamble), text);
    const last = [
      ...(this.#run ? [this.#run] : []),
      ...(mustCall ? [] : [sequence(this.#parts(channels.answer), answer)]),
      ...(this.#isFree ? [aside, preamble] : []),
    ];
    const earlier = [...(hasBudget ? [] : [aside]), ...(this.#isFree ? [preamble] : [])];
    const rest = sequence(earlier.length > 0 ? `(${oneOf(earlier)} ${close})*` : "", oneOf(last));
    if (start === "continuing") return mustCall ? sequence(close, rest) : answer;
    if (start === "thinking") return sequence(text, this.#isFree ? optional(close, rest) : sequence(close, rest));
    return sequence(hasBudget ? optional(aside, close) : "", rest);
  }

  #parts(parts: readonly Part[], names?: readonly string[]): string {
    return partsRule(this.free, parts, this.plan.gaps, names);
  }

  #leadingSpace(): string {
    const { format, syntax, start } = this.plan;
    if (format) return start === "continuing" ? "" : this.#space;
    return syntax.calls.afterText ? optional(literal(syntax.calls.afterText)) : "";
  }

  #callsFromName(): string {
    const { lark } = this.free;
    const { calls, frame } = this.plan.syntax;
    // The tools share what comes before the name, so that the parser has one path there and not one a tool.
    const { before, named } = splitHead(calls);
    const branches = [...this.plan.tools].map(([rule, names]) => sequence(this.#parts(named, names), rule));
    const call = lark.rule(branches.join(" | "));
    const more = calls.again && !calls.single ? `(${this.#parts([...calls.again, ...before])} ${call})*` : "";
    const close = frame ? optional(this.#space, this.#parts(frame.close)) : "";
    return lark.rule(sequence(call, more, this.#parts(calls.end ?? []), close, more && this.#space));
  }

  /** Calls by each of the family's starts. `opening` gives the rule up to and including a start's tag. */
  #openedCalls(opening: (start: Syntax["calls"]["starts"][number]) => string | undefined): string[] {
    const run = this.#run;
    if (!run) return [];
    return this.plan.syntax.calls.starts.flatMap((start) => {
      const opened = opening(start);
      return opened ? sequence(opened, this.#parts(start.rest ?? []), run) : [];
    });
  }

  /** A call, or an answer in the format, with nothing before it. */
  #boundAnswer(): string {
    const { format, mustCall, syntax } = this.plan;
    const { calls, frame } = syntax;
    const [open, close] = frame ? [optional(this.#parts(frame.open)), optional(this.#parts(frame.close))] : ["", ""];
    const runs = [
      ...this.#openedCalls(({ tag }) => tagRule(this.free, tag)),
      ...(this.#run && calls.bare ? [sequence(this.#parts(calls.bare), this.#run)] : []),
    ];
    const answers = runs.map((run) => sequence(close, run));
    if (format && !mustCall) answers.push(sequence(format.rule, close));
    return sequence(open, oneOf(answers));
  }

  /** Text, and then perhaps calls. */
  #freeAnswer(): string {
    const { syntax, start, tools, offered } = this.plan;
    if (!this.#named) return answerWithoutCalls(this.free, syntax, offered);
    const text = freeAnswerRule(this.free, {
      syntax,
      calls: this.#named,
      names: [...tools.values()].flat(),
      mayOpenWithThought: start === "thinking" || start === "answering",
    });
    return [text, ...this.#bareCalls()].join(" | ");
  }

  /** Calls that begin with no tag. A head is one lazy lexeme here, as the lexeme for text would swallow any other. */
  #bareCalls(): string[] {
    const { free } = this;
    const { bare, head, again, single, end = [] } = this.plan.syntax.calls;
    if (!bare || !this.#run) return [];
    const last = sequence(this.#parts(end), this.#space);
    const rest = again && !single ? oneOf([sequence(this.#parts(again), this.#run), last]) : last;
    return [...this.plan.tools].map(([rule, names]) =>
      sequence(free.lark.lazy(partsRule(free, [gap(), ...bare, ...head], "any", names)), this.#space, rule, rest),
    );
  }

  /** The rest of a turn from inside a thought. */
  #thought({ close }: ThoughtSyntax, after: string): string {
    const { free } = this;
    const closed = sequence(untilRule(free, close), after);
    // Left free, a call in an unclosed thought is checked by the parser.
    if (!constrainsThoughtCalls(free, this.plan))
      return this.#isFree ? oneOf([closed, textWithout(free, close)]) : closed;

    const markers = this.#openers.filter((tag) => free.isMarker(tag));
    const thoughtCalls = this.#openedCalls(({ tag }) => (free.isMarker(tag) ? free.tag(tag) : undefined));
    const prose = free.text([close, ...markers]);
    const { tail, end = [] } = this.plan.syntax.calls;
    const closers = tagsIn([...tail, ...end]).filter((tag) => free.isMarker(tag));
    const mention = sequence(
      oneOf(markers.map((tag) => free.tag(tag))),
      oneOf([free.lark.terminal(MENTION), ...closers.map((tag) => free.tag(tag))]),
    );
    const body = free.lark.rule(`${prose} (${oneOf([mention, ...thoughtCalls])} ${prose})*`);
    const endings = [
      sequence(body, free.tag(close), after),
      sequence(body, oneOf(thoughtCalls), optional(this.#space, free.tag(close), this.#space)),
    ];
    return oneOf(this.#isFree && markers.length === this.#openers.length ? [...endings, prose] : endings);
  }
}

// The grammar rule for a whole assistant turn: reasoning, text and tool calls.

import { ANY_TEXT, literal, oneOf, optional, sequence } from "../../grammar/lark.ts";
import { type FreeText, upTo } from "../../grammar/rules/free-text.ts";
import { SPACE } from "../../grammar/rules/notation.ts";
import type { Start } from "../parser/setup.ts";
import type { ChannelSyntax, Part, Syntax, ThoughtSyntax } from "../syntax.ts";
import { type Gaps, holdsName, partsRule } from "./parts-rule.ts";

/** What a turn may hold, with the rules for its leaves already written. */
export interface TurnPlan {
  readonly syntax: Syntax;
  readonly start: Start;
  readonly gaps: Gaps;
  /** The names of the tools that may be called, under the rule for their arguments. */
  readonly tools: ReadonlyMap<string, readonly string[]>;
  readonly mustCall: boolean;
  /** Whether any arguments are held to a schema. */
  readonly hasSchemas: boolean;
  readonly format?: { readonly rule: string; readonly isJson: boolean };
  /** Whether the engine may close a thought at any token. */
  readonly hasBudget: boolean;
}

/** What follows a call's marker when the model only mentions it in prose. No real call continues this way. */
const MENTION = "/(?: [^\\s{<\\[]|[`'\",.)])(?s:.*)/";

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
  const tags = [syntax.thought?.close, syntax.calls.starts[0]?.tag];
  const isNeeded = tools.size > 0 && (hasSchemas || format !== undefined);
  return isNeeded && !hasBudget && tags.every((tag) => tag !== undefined && free.isMarker(tag));
}

class TurnRules {
  readonly #space: string;
  readonly #openers: readonly string[];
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
    this.#run = plan.tools.size > 0 ? this.#calls() : undefined;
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

  #calls(): string {
    const { head, tail } = this.plan.syntax.calls;
    // The tools share what comes before the name, so that the parser has one path there and not one a tool.
    const fork = head.findIndex(holdsName);
    const branches = [...this.plan.tools].map(([rule, names]) => sequence(this.#parts(head.slice(fork), names), rule));
    const call = this.free.lark.rule(sequence(this.#parts(head.slice(0, fork)), oneOf(branches), this.#parts(tail)));
    return this.free.lark.rule(sequence(call, this.#afterCall(call)));
  }

  #afterCall(call: string): string {
    const { again, end = [] } = this.plan.syntax.calls;
    return again ? sequence(`(${this.#parts(again)} ${call})*`, this.#parts(end), this.#space) : this.#parts(end);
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
    return [
      // The whitespace before this need not end a line.
      ...this.#openedCalls(({ tag, ownLine }) => (ownLine ? undefined : this.free.tag(tag))),
      ...(this.#run && syntax.calls.bare ? [this.#run] : []),
      ...(format && !mustCall ? [format.rule] : []),
    ].join(" | ");
  }

  /** Text, and then perhaps calls. */
  #freeAnswer(): string {
    const { free } = this;
    const { calls } = this.plan.syntax;
    // With calls on offer, a tag spelled in text ends the text by itself, since its lexeme is lazy.
    const barred = this.#run ? [] : calls.starts.filter(({ tag }) => !free.isMarker(tag)).map(upTo);
    const bare = calls.bare ? this.#bareCalls() : undefined;
    const conditions = [...barred, ...(bare ? [bare.opening] : [])].map((opening) => `~(${opening} ${ANY_TEXT})`);
    const text = free.text(this.#openers, free.lark.terminal(["/(?s:.+)/", ...conditions].join(" & ")));
    const opened = this.#openedCalls((start) =>
      free.isMarker(start.tag) ? sequence(text, free.tag(start.tag)) : free.until(start, this.#openers),
    );
    return [text, ...opened, ...(bare?.rules ?? [])].join(" | ");
  }

  /**
   * Calls that begin with no tag. Text is whatever does not begin with `opening`. A head is one lexeme here, as the
   * lexeme for text would swallow any shorter one.
   */
  #bareCalls(): { opening: string; rules: string[] } {
    const { free } = this;
    const { tools, syntax } = this.plan;
    const head: Part[] = [{ kind: "gap", usual: "" }, ...syntax.calls.head];
    if (!this.#run) return { opening: partsRule(free, head.slice(0, 2), "any"), rules: [] };
    const { again, tail, end = [] } = syntax.calls;
    const rest = sequence(this.#parts(tail), again ? optional(this.#parts(again), this.#run) : "", this.#parts(end));
    return {
      opening: partsRule(free, head, "any", [...tools.values()].flat()),
      rules: [...tools].map(([rule, names]) =>
        sequence(free.lark.lazy(this.#parts(head, names)), this.#space, rule, rest),
      ),
    };
  }

  /** The rest of a turn from inside a thought. */
  #thought({ close }: ThoughtSyntax, after: string): string {
    const { free } = this;
    const closed = sequence(free.until({ tag: close }), after);
    // With no schema to enforce, a call that the parser finds in an unclosed thought needs no constraint.
    if (this.#isFree && !this.plan.hasSchemas) return oneOf([closed, free.text([close])]);
    if (!constrainsThoughtCalls(free, this.plan)) return closed;

    const markers = this.#openers.filter((tag) => free.isMarker(tag));
    const thoughtCalls = this.#openedCalls(({ tag }) => (free.isMarker(tag) ? free.tag(tag) : undefined));
    const prose = free.text([close, ...markers]);
    const mention = sequence(oneOf(markers.map((tag) => free.tag(tag))), free.lark.terminal(MENTION));
    const body = free.lark.rule(`${prose} (${oneOf([mention, ...thoughtCalls])} ${prose})*`);
    const endings = [sequence(body, free.tag(close), after), sequence(body, oneOf(thoughtCalls))];
    return oneOf(this.#isFree && markers.length === this.#openers.length ? [...endings, prose] : endings);
  }
}

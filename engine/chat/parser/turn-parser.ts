// The reasoning and tool-call parser: one incremental parser for every family.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { Parser, Piece } from "../piece.ts";
import { type ChannelSyntax, type ThoughtSyntax, tagsOf } from "../syntax.ts";
import { readCalls, seeCallStart, seesHead } from "./calls.ts";
import { END, Input, isSpace, MARKER, type Reader } from "./input.ts";
import { MAX_GAP, match } from "./match.ts";
import { Output } from "./output.ts";
import type { CallableTool, ParserSetup } from "./setup.ts";

/** In bytes. Text that runs longer with no body tag is no header. */
const MAX_HEADER = 256;

/** Reads a turn in any family's syntax. Every input gives a reply: what is not markup is text. */
export class TurnParser implements Parser {
  readonly #input: Input;
  readonly #output = new Output();
  readonly #tools: readonly CallableTool[];
  /** Control tokens are hidden from text, but for the family's own tags where they turn out to be data. */
  readonly #shown: ReadonlySet<number | undefined>;
  readonly #reader: Reader;
  #closedThoughts = 0;
  /** The first token of the open thought. */
  #thoughtStart: number | undefined;

  constructor(
    private readonly setup: ParserSetup,
    vocabulary: Vocabulary,
  ) {
    const { syntax } = setup;
    this.#input = new Input(vocabulary);
    this.#tools = setup.tools.toSorted((a, b) => b.name.length - a.name.length);
    const shown = tagsOf(syntax.channels && !setup.formatted ? [] : [syntax.thought, syntax.calls, syntax.channels]);
    this.#shown = new Set(shown.map((tag) => vocabulary.marker(tag)));
    this.#reader = syntax.channels && syntax.thought ? this.#messages(syntax.channels, syntax.thought) : this.#turn();
  }

  get reasoningTokens(): number {
    return this.#closedThoughts + this.#input.tokens - (this.#thoughtStart ?? this.#input.tokens);
  }

  push(token: number): readonly Piece[] {
    this.#input.add(token);
    this.#reader.next();
    return this.#output.drain();
  }

  end(cut: boolean): readonly Piece[] {
    this.#input.ending = cut ? "cut" : "ended";
    this.#reader.next();
    return this.#output.drain();
  }

  *#turn(): Reader {
    const input = this.#input;
    const { thought, lead } = this.setup.syntax;
    const { start } = this.setup;
    if (lead && start === "fresh") yield* match(input, lead);
    if (thought && start === "thinking") {
      yield* this.#thought(thought, 0);
    } else if (thought && start === "fresh") {
      const { cursor } = input;
      yield* input.takeWhile(isSpace, MAX_GAP);
      const opening = input.cursor;
      if (yield* match(input, thought.open)) {
        yield* input.skipPadding(thought.padding[0]);
        yield* this.#thought(thought, opening);
      } else input.cursor = cursor;
    }
    yield* this.#answer();
  }

  /** Reads the rest of a thought that opened at the unit `opening`. */
  *#thought({ close, padding }: ThoughtSyntax, opening: number): Reader {
    const input = this.#input;
    this.#thoughtStart = input.positionAt(opening);
    while ((yield* input.peek()) !== END) {
      const { cursor } = input;
      yield* input.skipPadding(padding[1]);
      if (yield* input.take(close)) {
        this.#closeThought(input.positionAt(input.cursor - 1) + 1);
        return yield* input.skipPadding(padding[2]);
      }
      input.cursor = cursor;
      if (yield* this.#callsEndThought(close)) return;
      input.cursor = Math.max(input.cursor, cursor + 1);
      this.#emit("reasoning", cursor);
    }
  }

  #closeThought(end: number): void {
    this.#closedThoughts += end - (this.#thoughtStart ?? end);
    this.#thoughtStart = undefined;
  }

  /**
   * Whole calls that end the turn inside a thought are calls. Anything less is reasoning, and the cursor is left
   * where that became clear, so that nothing is read twice.
   */
  *#callsEndThought(close: string): Reader<boolean> {
    const input = this.#input;
    const { calls } = this.setup.syntax;
    if (this.#tools.length === 0) return false;
    const { cursor } = input;
    yield* input.skipPadding(calls.afterText ?? "");
    const start = yield* seeCallStart(input, calls);
    if (!start) {
      input.cursor = cursor;
      return false;
    }
    const position = input.positionAt(input.cursor);
    const tentative = new Output();
    input.fence = this.setup.constrainsThoughtCalls ? undefined : close;
    const isWhole = yield* readCalls(input, tentative, calls, this.#tools, start);
    input.fence = undefined;
    const callsEnd = input.cursor;
    yield* input.takeWhile(isSpace, MAX_GAP);
    if (!isWhole || (yield* input.peek()) !== END || input.ending === "cut" || !tentative.isWellFormed()) {
      input.cursor = callsEnd;
      return false;
    }
    this.#closeThought(position);
    this.#output.adopt(tentative);
    return true;
  }

  *#answer(): Reader {
    const input = this.#input;
    const { calls } = this.setup.syntax;
    const canCall = this.#tools.length > 0;
    for (let isFirst = true; (yield* input.peek()) !== END; isFirst = false) {
      const { cursor } = input;
      if (canCall && (isFirst || !this.setup.formatted)) {
        if (isFirst && this.setup.start !== "continuing") yield* input.takeWhile(isSpace, MAX_GAP);
        else yield* input.skipPadding(calls.afterText ?? "");
        const start = yield* seeCallStart(input, calls);
        if (start || (isFirst && calls.bare && (yield* seesHead(input, calls, this.#tools)))) {
          // The grammar allows nothing after the calls, and one that is cut in its markup has no text to give.
          return void (yield* readCalls(input, this.#output, calls, this.#tools, start));
        }
      }
      input.cursor = cursor + 1;
      this.#emit("text", cursor);
    }
  }

  *#messages(channels: ChannelSyntax, thought: ThoughtSyntax): Reader {
    const input = this.#input;
    const { calls } = this.setup.syntax;
    if (this.setup.start === "thinking") yield* this.#thought(thought, 0);
    if (this.setup.start === "continuing") yield* this.#message(thought.close);
    while ((yield* input.peek()) !== END) {
      yield* match(input, channels.next);
      const opening = input.cursor;
      if (yield* seesHead(input, calls, this.#tools)) {
        return void (yield* readCalls(input, this.#output, calls, this.#tools));
      }
      if ((yield* match(input, channels.answer)) || (yield* match(input, channels.preamble))) {
        yield* this.#message(thought.close);
      } else if (yield* this.#otherHeader(channels)) {
        yield* this.#thought(thought, opening);
      } else {
        yield* this.#message(thought.close);
      }
    }
  }

  /** Moves past a header that is not for the user: a thought's, a cut one, or a call to a tool that was not offered. */
  *#otherHeader({ body, recipient }: ChannelSyntax): Reader<boolean> {
    const input = this.#input;
    const { cursor } = input;
    if (cursor === 0 && (yield* input.peek()) < MARKER && !(yield* input.sees(recipient))) return false;
    input.fence = body;
    const length = yield* input.takeWhile(() => true, MAX_HEADER);
    input.fence = undefined;
    if ((yield* input.take(body)) || (length < MAX_HEADER && input.ending === "cut")) return true;
    input.cursor = cursor;
    return false;
  }

  *#message(close: string): Reader {
    const input = this.#input;
    while ((yield* input.peek()) !== END && (this.setup.formatted || !(yield* input.take(close)))) {
      this.#emit("text", input.cursor++);
    }
  }

  /** Gives out the units from `start` to the cursor. */
  #emit(kind: "text" | "reasoning", start: number): void {
    const input = this.#input;
    for (let index = start; index < input.cursor; index++) {
      const unit = input.unitAt(index);
      const isHidden = unit >= MARKER && input.vocabulary.isControl(unit - MARKER) && !this.#shown.has(unit - MARKER);
      if (!isHidden) this.#output.write(kind, input.bytesOf(unit), input.positionAt(index));
    }
  }
}

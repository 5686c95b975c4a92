// Reads an answer: text, the calls that end it, and any later thoughts. Markup that is only quoted is text.

import { isCode } from "../markdown.ts";
import { laterThoughts } from "../openings.ts";
import { atFirstMarker } from "../split-tag.ts";
import { type AnswerFrame, beginnings, gap, MAX_GAP, type Part, type ThoughtSyntax } from "../syntax.ts";
import { CodeTracker, opensFence } from "./code-tracker.ts";
import { END, isSpace, MARKER, NEWLINE, type Reader } from "./input.ts";
import { endsTurn, match } from "./match.ts";
import { Output } from "./output.ts";
import { readThought, takeOwnLine } from "./thought.ts";
import type { Turn } from "./turn.ts";

const LONGEST_FENCE_LINE = 40;

export class AnswerReader {
  #code: CodeTracker;
  /** Whether no text has been given out yet. */
  #isBlank: boolean;
  /** Calls in code that begin before this unit have been tried, and are text. */
  #triedTo = 0;
  /** Whether a grammar leaves no room for free text. */
  readonly #isBound: boolean;

  /** `origin` is the unit where the answer begins, before any padding. */
  constructor(
    private readonly turn: Turn,
    private origin: number,
  ) {
    const { start, formatted, mustCall } = turn.setup;
    this.#code = new CodeTracker(turn.input, origin);
    this.#isBlank = start !== "continuing";
    this.#isBound = formatted || mustCall;
  }

  *read(): Reader {
    const { turn } = this;
    const { input } = turn;
    const { thought, frame } = turn.setup.syntax;
    if (frame) yield* this.#openFrame(frame);
    const frameEnds = beginnings(frame?.close ?? []).map(({ tag }) => tag);
    const firstUnits = turn.firstUnits([...(thought ? [thought.open[0], thought.close] : []), ...frameEnds]);
    const first = input.cursor;
    for (let unit = yield* input.peek(); unit !== END; unit = yield* input.peek()) {
      const { cursor } = input;
      if (cursor === first || this.#isBlank || firstUnits.has(unit)) {
        // The grammar allows nothing after the calls, and one that is cut in its markup has no text to give.
        if ((cursor === first || !this.#isBound) && (yield* this.#calls(cursor === first))) return;
        input.cursor = cursor;
        if (thought && !this.#isBound && (yield* this.#thoughtMarkup(thought))) continue;
        input.cursor = cursor;
        if (frame && (yield* this.#closeFrame(frame))) continue;
        if (turn.isCutInTag(cursor)) return;
      }
      input.cursor = cursor + 1;
      this.#isBlank = false;
      turn.emit("text", cursor);
    }
  }

  *#openFrame({ open, close }: AnswerFrame): Reader {
    const { input } = this.turn;
    if (open.length > 0) yield* match(input, [gap(), ...open]);
    if (close.length > 0) yield* match(input, [gap(), ...close]);
  }

  /** A frame in ordinary tokens, or around a formatted answer, closes only at the turn's end or before a call. */
  *#closeFrame({ close }: AnswerFrame): Reader<boolean> {
    const { input, setup } = this.turn;
    const { cursor } = input;
    if (close.length === 0 || !(yield* match(input, close))) return false;
    const isMarked = beginnings(close).some(({ tag }) => atFirstMarker(tag, input.vocabulary).marker !== undefined);
    if (isMarked && !setup.formatted) return true;
    if ((!setup.formatted && (yield* this.turn.calls.seeOpening())) || (yield* endsTurn(input))) return true;
    input.cursor = cursor;
    return false;
  }

  /** Reads the calls that begin here, if any do. */
  *#calls(isFirst: boolean): Reader<boolean> {
    const { input, calls, output, setup } = this.turn;
    const syntax = setup.syntax.calls;
    if (setup.tools.length === 0) return false;
    if (this.#isBlank || (isFirst && this.#isBound)) yield* input.takeWhile(isSpace, MAX_GAP);
    else yield* input.skipPadding(syntax.afterText ?? "");
    const opening = yield* calls.seeOpening();
    let head: readonly Part[] | undefined;
    if (opening) {
      // To the grammar, the text before an opener's marker is still part of the line.
      const { cursor } = input;
      yield* input.take(opening.lead);
      const place = this.#code.place();
      input.cursor = cursor;
      if (isCode(place)) return yield* this.#callsEndCode(calls.headAfter(opening));
      const mayBegin = !opening.ownLine || isFirst || place === "line";
      const isForced = setup.mustCall || (setup.formatted && opening.isMarker);
      if (mayBegin && (isForced || (yield* calls.isProved(opening)))) head = calls.headAfter(opening);
    } else if (isFirst) head = yield* calls.seeHead(syntax.bare && [gap(), ...syntax.bare]);
    if (head) yield* calls.read(output, head);
    return head !== undefined || (!opening && this.#isBlank && !this.#isBound && (yield* this.#callsFillFence()));
  }

  /** A fence that holds only calls, and is all that the turn holds, is a slip and no example. */
  *#callsFillFence(): Reader<boolean> {
    const { input, calls, setup } = this.turn;
    const { cursor } = input;
    if (!(yield* input.seesAny(["```", "~~~"]))) return false;
    yield* input.takeWhile((unit) => unit !== NEWLINE && unit < MARKER, LONGEST_FENCE_LINE);
    const line = input.textFrom(cursor);
    if (!opensFence(line)) return false;
    yield* input.takeWhile(isSpace, MAX_GAP);
    const opening = yield* calls.seeOpening();
    const head = opening ? calls.headAfter(opening) : yield* calls.seeHead(setup.syntax.calls.bare);
    return head !== undefined && (yield* this.#callsEndCode(head, line.replace(/^(`+|~+).*$/s, "$1")));
  }

  /** Whole calls that end the turn in code that is still open are calls. They are held back until that is known. */
  *#callsEndCode(head: readonly Part[], fenceEnd?: string): Reader<boolean> {
    const { input, calls, output } = this.turn;
    if (input.cursor < this.#triedTo) return false;
    const held = new Output();
    const isWhole = yield* calls.read(held, head);
    this.#triedTo = input.cursor;
    if (isWhole && fenceEnd) yield* match(input, [gap(), fenceEnd]);
    if (!isWhole || !(yield* endsTurn(input)) || !calls.areSound(held, false)) return false;
    output.adopt(held);
    return true;
  }

  /** Reads a later thought, or moves past a closer that stands as framing. */
  *#thoughtMarkup(thought: ThoughtSyntax): Reader<boolean> {
    const { turn } = this;
    const { input } = turn;
    const { open, close, padding } = thought;
    const { cursor } = input;
    // The client's own text comes just before this, so it is no line's start.
    if (cursor === 0 && turn.setup.start === "continuing") return false;
    if (this.#isBlank) yield* input.takeWhile(isSpace, MAX_GAP);
    const opening = input.cursor;
    if (yield* input.sees(open[0])) {
      const [place, opens] = [this.#code.place(), laterThoughts(thought, input.vocabulary)];
      if (opens === "nowhere" || !(place === "line" || (place === "prose" && opens === "anywhere"))) return false;
      yield* input.take(open[0]);
      yield* input.skipPadding(padding[0]);
      this.origin = yield* readThought(turn, thought, opening);
      this.#code = new CodeTracker(input, this.origin);
      return true;
    }
    if (!(yield* input.sees(close)) || isCode(this.#code.place())) return false;
    if (!this.#isBlank) return yield* takeOwnLine(input, close);
    yield* input.take(close);
    // An answer may begin with the closer as a word, but not straight after the one that closed the thought.
    const isDoubled = cursor > 0 && opening === this.origin;
    if (!isDoubled && (yield* input.sees(" "))) return false;
    yield* input.skipPadding(padding[2] || "\n");
    return true;
  }
}

// The reasoning and tool-call parser: one incremental parser for every family.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { Parser, Piece } from "../piece.ts";
import { type ChannelSyntax, MAX_GAP, type ThoughtSyntax } from "../syntax.ts";
import { AnswerReader } from "./answer.ts";
import { END, isSpace, MARKER, type Reader } from "./input.ts";
import { match } from "./match.ts";
import type { ParserSetup } from "./setup.ts";
import { readThought } from "./thought.ts";
import { Turn } from "./turn.ts";

/** In bytes. Text that runs longer with no body tag is no header. */
const MAX_HEADER = 256;

/** Reads a turn in any family's syntax. Every input gives a reply: what is not markup is text. */
export class TurnParser implements Parser {
  readonly #turn: Turn;
  readonly #reader: Reader;

  constructor(
    private readonly setup: ParserSetup,
    vocabulary: Vocabulary,
  ) {
    const { channels, thought } = setup.syntax;
    this.#turn = new Turn(setup, vocabulary);
    this.#reader = channels && thought ? this.#messages(channels, thought) : this.#inline();
  }

  get reasoningTokens(): number {
    return this.#turn.reasoningTokens;
  }

  push(token: number): readonly Piece[] {
    this.#turn.input.add(token);
    this.#reader.next();
    return this.#turn.output.drain();
  }

  end(cut: boolean): readonly Piece[] {
    this.#turn.input.ending = cut ? "cut" : "ended";
    this.#reader.next();
    return this.#turn.output.drain();
  }

  *#inline(): Reader {
    const turn = this.#turn;
    const { input } = turn;
    const { syntax, start, constrainsThoughtCalls } = this.setup;
    const { thought, lead } = syntax;
    if (lead && start === "fresh") yield* match(input, lead);
    let origin = input.cursor;
    if (thought && start === "thinking") {
      origin = yield* readThought(turn, thought, 0, constrainsThoughtCalls);
    } else if (thought && start === "fresh") {
      yield* input.takeWhile(isSpace, MAX_GAP);
      const opening = input.cursor;
      if (yield* match(input, thought.open)) {
        yield* input.skipPadding(thought.padding[0]);
        origin = yield* readThought(turn, thought, opening, constrainsThoughtCalls);
      } else input.cursor = origin;
    }
    yield* new AnswerReader(turn, origin).read();
  }

  *#messages(channels: ChannelSyntax, thought: ThoughtSyntax): Reader {
    const { input, calls, output } = this.#turn;
    if (this.setup.start === "thinking") yield* readThought(this.#turn, thought, 0);
    if (this.setup.start === "continuing") yield* this.#message(thought.close);
    while ((yield* input.peek()) !== END) {
      yield* match(input, channels.next);
      const opening = input.cursor;
      const head = yield* calls.seeHead([]);
      if (head) return void (yield* calls.read(output, head));
      if ((yield* match(input, channels.answer)) || (yield* match(input, channels.preamble))) {
        yield* this.#message(thought.close);
      } else if (yield* this.#otherHeader(channels)) {
        yield* readThought(this.#turn, thought, opening);
      } else {
        yield* this.#message(thought.close);
      }
    }
  }

  /** Moves past a header that is not for the user: a thought's, a cut one, or a call to a tool that was not offered. */
  *#otherHeader({ body, recipient }: ChannelSyntax): Reader<boolean> {
    const { input } = this.#turn;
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
    const { input } = this.#turn;
    while ((yield* input.peek()) !== END && (this.setup.formatted || !(yield* input.take(close)))) {
      this.#turn.emit("text", input.cursor++);
    }
  }
}

// Reads a thought, and the calls that may end the turn inside it.

import { gap, type ThoughtSyntax } from "../syntax.ts";
import { END, type Input, NEWLINE, type Reader } from "./input.ts";
import { endsTurn, match } from "./match.ts";
import { Output } from "./output.ts";
import type { Turn } from "./turn.ts";

/**
 * Reads the rest of a thought that opened at the unit `opening`, and the padding after it. Gives the unit after its
 * closer. `constrained` says whether a grammar shapes the calls in it.
 */
export function* readThought(turn: Turn, thought: ThoughtSyntax, opening: number, constrained = false): Reader<number> {
  const { input } = turn;
  const { open, close, padding } = thought;
  turn.openThought(input.positionAt(opening));
  const isInline = !turn.setup.syntax.channels;
  while (isInline && (yield* match(input, [gap(), ...open]))) yield* input.skipPadding(padding[0]);
  const firstUnits = turn.firstUnits([open[0], close, padding[1]]);
  for (let unit = yield* input.peek(); unit !== END; unit = yield* input.peek()) {
    const { cursor } = input;
    if (firstUnits.has(unit)) {
      yield* input.skipPadding(padding[1]);
      if (yield* input.take(close)) {
        const end = input.cursor;
        turn.closeThought(input.positionAt(end - 1) + 1);
        yield* input.skipPadding(padding[2]);
        return end;
      }
      input.cursor = cursor;
      if (isInline && (yield* takeOwnLine(input, open[0]))) continue;
      if (yield* callsEndThought(turn, close, constrained)) break;
      if (input.cursor === cursor && turn.isCutInTag(cursor)) {
        yield* input.takeWhile(() => true);
        break;
      }
    }
    input.cursor = Math.max(input.cursor, cursor + 1);
    turn.emit("reasoning", cursor);
  }
  return input.cursor;
}

/** Moves past a line that holds only `tag`. */
export function* takeOwnLine(input: Input, tag: string): Reader<boolean> {
  const { cursor } = input;
  const isAlone = input.unitAt(cursor - 1) === NEWLINE && (yield* input.take(tag));
  if (isAlone && ((yield* input.take("\n")) || (yield* input.peek()) === END)) return true;
  input.cursor = cursor;
  return false;
}

/**
 * Whole calls that end the turn inside a thought are calls, even if the thought's closer follows them. Anything less
 * is reasoning, and the cursor is left where that became clear, so that nothing is read twice.
 */
function* callsEndThought(turn: Turn, close: string, constrained: boolean): Reader<boolean> {
  const { input, calls } = turn;
  const { syntax } = turn.setup;
  if (calls.openings.length === 0) return false;
  const { cursor } = input;
  yield* input.skipPadding(syntax.calls.afterText ?? "");
  const opening = yield* calls.seeOpening();
  if (!opening || (opening.ownLine && !input.atLineStart())) {
    input.cursor = cursor;
    return false;
  }
  const callsStart = input.cursor;
  const held = new Output();
  // Under a grammar the closer can be data. But the grammar also lets a value end unclosed, and the thought go on.
  input[constrained ? "fenceAfterTail" : "fence"] = close;
  const isWhole = yield* calls.read(held, calls.headAfter(opening));
  input.fence = input.fenceAfterTail = undefined;
  const callsEnd = input.cursor;
  if (constrained && !isWhole && input.ending !== "cut") {
    // A grammar's calls are whole, so it took some of this for prose, where the closer is no data.
    for (input.cursor = callsStart; input.cursor < callsEnd && !(yield* input.sees(close)); ) input.cursor++;
    return false;
  }
  if (isWhole && syntax.frame) yield* match(input, [gap(), ...syntax.frame.close]);
  if (isWhole && (yield* match(input, [gap(), close])) && syntax.frame) {
    yield* match(input, [gap(), ...syntax.frame.open, ...syntax.frame.close]);
  }
  if (!isWhole || !(yield* endsTurn(input)) || !calls.areSound(held, constrained)) {
    input.cursor = callsEnd;
    return false;
  }
  turn.closeThought(input.positionAt(callsStart));
  turn.output.adopt(held);
  return true;
}

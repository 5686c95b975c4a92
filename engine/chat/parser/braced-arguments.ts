// Parses Gemma's notation for a call's arguments into JSON.

import { END, type Input, isSpace, MARKER, type Reader } from "./input.ts";
import type { Output } from "./output.ts";
import { readRawText } from "./raw-text.ts";
import { toJsonScalar } from "./tagged-arguments.ts";

const isOneOf = (unit: number, characters: string): boolean =>
  unit < MARKER && characters.includes(String.fromCharCode(unit));

/** Turns `{key:QUOTE text QUOTE,n:3}` into JSON as it comes. Says whether the object was closed. */
export function* readBracedArguments(input: Input, output: Output, quote: string): Reader<boolean> {
  if (!(yield* input.sees("{"))) return false;
  const open: string[] = [];
  let expectsKey = false;
  do {
    yield* input.takeWhile(isSpace);
    const start = input.cursor;
    const unit = yield* input.peek();
    if (yield* input.take(quote)) {
      output.json('"');
      if (!(yield* readRawText(input, { tag: quote }, (inner) => output.escaped(input.bytesOf(inner))))) return false;
      output.json('"');
    } else if (unit === END || unit >= MARKER) {
      return false;
    } else if (isOneOf(unit, "{}[],:")) {
      const mark = String.fromCharCode(unit);
      input.cursor++;
      output.json(mark);
      if ("{[".includes(mark)) open.push(mark);
      if ("}]".includes(mark)) open.pop();
      expectsKey = "{,".includes(mark) && open.at(-1) === "{";
    } else {
      yield* input.takeWhile((next) => next < MARKER && !isOneOf(next, "{}[],:"));
      if ((yield* input.peek()) === END) return false;
      const word = input.textFrom(start).replace(/[ \t\r\n]+$/, "");
      output.json(expectsKey ? JSON.stringify(word) : toJsonScalar(word));
    }
  } while (open.length > 0);
  return true;
}

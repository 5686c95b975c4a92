// Parses Python's literals and Gemma's notation into JSON.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { END, Input, isSpace, MARKER, type Reader } from "./input.ts";
import { decode, Output } from "./output.ts";
import { readRawText } from "./raw-text.ts";

const PYTHON_WORDS = new Map(Object.entries({ True: "true", False: "false", None: "null" }));

/** Some templates print scalars as Python does, and their models follow. */
export const toJsonScalar = (word: string): string => PYTHON_WORDS.get(word) ?? word;

const characterOf = (unit: number): string => (unit === END || unit >= MARKER ? "\0" : String.fromCharCode(unit));

/** Turns `{key:QUOTE text QUOTE,n:3}` into JSON as it comes. Says whether the object was closed. */
export function* readBracedArguments(input: Input, output: Output, quote: string): Reader<boolean> {
  return (yield* input.sees("{")) && (yield* readLiteral(input, output, [], quote));
}

/** Turns `key='text', n=3)` into a JSON object as it comes. Says whether the parenthesis was closed. */
export function readKeywordArguments(input: Input, output: Output): Reader<boolean> {
  output.json("{");
  return readLiteral(input, output, ["}"]);
}

/** The JSON text of a list or a dictionary in Python's spelling. It is not JSON if the bytes were neither. */
export function fromPython(vocabulary: Vocabulary, bytes: readonly number[]): string {
  const [input, output] = [Input.of(vocabulary, bytes), new Output()];
  const isWhole = readLiteral(input, output, []).next().value;
  input.takeWhile(isSpace).next();
  if (!isWhole || input.cursor < bytes.length) return "";
  return output
    .drain()
    .map((piece) => (piece.kind === "call" ? "" : decode(piece.bytes)))
    .join("");
}

/** Reads until the brackets close. `closers` are those that are due already. With `quote`, the notation is Gemma's. */
function* readLiteral(input: Input, output: Output, closers: string[], quote?: string): Reader<boolean> {
  const [opening, closing] = quote ? ["{[", "}]"] : ["{[(", "}])"];
  const punctuation = `${opening}${closing},:=`;
  const bareKeysTo = quote ? Infinity : closers.length;
  let expectsKey = closers.length > 0;
  // A comma waits for what follows it, since Python allows one after the last item.
  let comma = "";
  do {
    yield* input.takeWhile(isSpace);
    const start = input.cursor;
    const unit = yield* input.peek();
    const character = characterOf(unit);
    if (!closing.includes(character) && comma) output.json(comma);
    comma = "";
    if (quote && (yield* input.take(quote))) {
      output.json('"');
      if (!(yield* readRawText(input, quote, (inner) => output.escaped(input.bytesOf(inner))))) return false;
      output.json('"');
    } else if (unit === END || unit >= MARKER) {
      return false;
    } else if (character === '"' || character === "'") {
      if (!(yield* readQuoted(input, output))) return false;
    } else if (punctuation.includes(character)) {
      input.cursor++;
      if (opening.includes(character)) {
        output.json(character === "{" ? "{" : "[");
        closers.push(character === "{" ? "}" : "]");
      } else if (character === ",") comma = ",";
      else output.json(closing.includes(character) ? (closers.pop() ?? "") : ":");
      expectsKey = "{,".includes(character) && closers.at(-1) === "}";
    } else {
      yield* input.takeWhile((next) => next < MARKER && !punctuation.includes(characterOf(next)));
      if ((yield* input.peek()) === END) return false;
      const word = input.textFrom(start).replace(/[ \t\r\n]+$/, "");
      output.json(expectsKey && closers.length <= bareKeysTo ? JSON.stringify(word) : toJsonScalar(word));
    }
  } while (closers.length > 0);
  return true;
}

/** Reads a string in either of Python's quotes. An apostrophe before a letter is part of it. */
function* readQuoted(input: Input, output: Output): Reader<boolean> {
  const quote = input.unitAt(input.cursor++);
  output.json('"');
  for (let unit = yield* input.peek(); unit !== END; unit = yield* input.peek()) {
    input.cursor++;
    if (unit === quote && !(characterOf(unit) === "'" && /[a-z]/i.test(characterOf(yield* input.peek())))) {
      output.json('"');
      return true;
    }
    if (characterOf(unit) === "\\") yield* readEscape(input, output);
    else output.escaped(input.bytesOf(unit));
  }
  return false;
}

/** As in Python, a backslash that begins no escape stands for itself. */
function* readEscape(input: Input, output: Output): Reader {
  const { cursor } = input;
  const unit = yield* input.peek();
  if (unit === END) return;
  const letter = characterOf(unit);
  input.cursor++;
  if ("\"\\/bfnrt'".includes(letter)) return output.json(letter === "'" ? letter : `\\${letter}`);
  const digits = letter === "u" ? 4 : letter === "x" ? 2 : 0;
  const count = yield* input.takeWhile((next) => /[0-9a-f]/i.test(characterOf(next)), digits);
  if (digits > 0 && count === digits) return output.json(`\\u${input.textFrom(cursor + 1).padStart(4, "0")}`);
  if (count < digits && (yield* input.peek()) === END) return;
  input.cursor = cursor;
  output.json("\\\\");
}

// Finds the end of a tagged value, whose closer may be misplaced, misspelt or missing.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { atFirstMarker, isCompound } from "../split-tag.ts";
import { beginnings, type CallSyntax, gap, MAX_GAP, NAME, type TaggedArguments } from "../syntax.ts";
import { END, type Input, isSpace, MARKER, NEWLINE, type Reader } from "./input.ts";
import { endsTurn, match, sees } from "./match.ts";
import type { CallableTool } from "./setup.ts";

/** The call that a value is in. */
export interface ValueContext {
  readonly calls: CallSyntax;
  readonly syntax: TaggedArguments;
  readonly tools: readonly CallableTool[];
  /** The declared keys that the call has not used yet, in each of their spellings. */
  readonly unusedKeys: readonly string[];
  readonly key: string;
  /** Whether the grammar lets any text here end with no closer. */
  readonly mayBeUnclosed: boolean;
  /** Whether the value so far is JSON, and could be nothing else. */
  isWholeJson(): boolean;
}

/** Whether the next key ends an unclosed value only at a line's start. */
export const keyNeedsLine = ({ beforeKey, afterValue }: TaggedArguments, vocabulary: Vocabulary): boolean =>
  afterValue === "\n" && atFirstMarker(beforeKey, vocabulary).marker === undefined;

const LONGEST_CLOSER = 80;
const [LESS, GREATER] = [0x3c, 0x3e];

/** Hands `use` each unit of a value, and moves to what continues the call. Says whether the value ended. */
export function* readRawValue(input: Input, context: ValueContext, use: (unit: number) => void): Reader<boolean> {
  const { syntax } = context;
  if (syntax.padded) yield* input.skipPadding("\n");
  if (syntax.wrapper && (yield* input.isCutIn(syntax.wrapper[0]))) return false;
  const wrapperEnd = syntax.wrapper && (yield* input.take(syntax.wrapper[0])) ? syntax.wrapper[1] : undefined;
  const reader = new ValueEnd(input, context, wrapperEnd);
  const { fence } = input;
  for (let unit = yield* input.peek(); unit !== END; unit = yield* input.peek()) {
    if (reader.firstUnits.has(unit)) {
      const { cursor } = input;
      const found = yield* reader.take();
      if (found) {
        input.fence = fence;
        return found === "end";
      }
      input.cursor = cursor;
    }
    use(unit);
    input.cursor++;
  }
  return false;
}

class ValueEnd {
  /** The units that an end can begin with. */
  readonly firstUnits: ReadonlySet<number | undefined>;
  readonly #tails: readonly string[];
  readonly #start: number;

  constructor(
    private readonly input: Input,
    private readonly context: ValueContext,
    private readonly wrapperEnd: string | undefined,
  ) {
    const { syntax, calls } = context;
    this.#start = input.cursor;
    this.#tails = beginnings(calls.tail).map(({ tag }) => tag);
    const tags = [syntax.valueEnd, syntax.beforeKey, ...this.#tails, wrapperEnd ?? "<"];
    this.firstUnits = new Set([NEWLINE, LESS, ...tags.map((tag) => input.unitsOf(tag)[0])]);
  }

  /** Moves past the value's end, if it ends here. `cut` is a reply that stops inside what may have been the end. */
  *take(): Reader<"end" | "cut" | undefined> {
    const { input } = this;
    const { syntax, calls } = this.context;
    if (this.wrapperEnd && (yield* input.isCutIn(this.wrapperEnd))) return "cut";
    if (this.wrapperEnd) yield* input.take(this.wrapperEnd);
    const { cursor } = input;
    const hasNewline = yield* input.take("\n");
    const startsLine = hasNewline || (cursor === this.#start && input.unitAt(cursor - 1) === NEWLINE);
    if (yield* input.take(syntax.valueEnd)) {
      if (hasNewline && !syntax.padded) return undefined;
      return (yield* this.#callGoesOn(syntax.padded === true && startsLine)) ? "end" : undefined;
    }
    for (const tag of [syntax.valueEnd, syntax.beforeKey, ...this.#tails]) if (yield* input.isCutIn(tag)) return "cut";
    const beforeCloser = input.cursor;
    const misspelt = (yield* input.sees("</")) ? yield* this.#takeMisspeltCloser() : undefined;
    if (misspelt === undefined) input.cursor = beforeCloser;
    const keyStartsLine = misspelt === undefined ? startsLine : input.unitAt(input.cursor - 1) === NEWLINE;
    const keyMayFollow = keyStartsLine || !keyNeedsLine(syntax, input.vocabulary);
    const next = input.cursor;
    const ends = (keyMayFollow && (yield* this.#seesUnusedKey())) || (yield* this.#seesCallEnd(calls));
    // A reply that is cut just after the tail may have been going on with the value or with the turn.
    if (!ends)
      return input.cursor > next && input.ending === "cut" && (yield* input.peek()) === END ? "cut" : undefined;
    input.cursor = next;
    // An element that the value has opened is the value's to close.
    const value = misspelt === undefined ? "" : input.textFrom(this.#start);
    const isOwn = [`<${misspelt}>`, `<${misspelt} `].some((opener) => value.includes(opener));
    return !isOwn && (this.context.mayBeUnclosed || this.context.isWholeJson()) ? "end" : undefined;
  }

  /** After a closer: whether the call continues, and the closer is therefore no data. */
  *#callGoesOn(mayBeDoubled: boolean): Reader<boolean> {
    const { input } = this;
    const { valueEnd, beforeKey } = this.context.syntax;
    if (mayBeDoubled) yield* match(input, [gap(), valueEnd]);
    yield* input.takeWhile(isSpace, MAX_GAP);
    for (const tag of [beforeKey, ...this.#tails]) {
      if ((yield* input.sees(tag)) || (yield* input.isCutIn(tag))) return true;
    }
    return (yield* input.peek()) === END || (mayBeDoubled && (yield* input.isCutIn(valueEnd)));
  }

  /** A closing tag named for the key, or nearly the proper one. Gives its name. */
  *#takeMisspeltCloser(): Reader<string | undefined> {
    const { input } = this;
    const { syntax, key } = this.context;
    const start = input.cursor;
    input.cursor += 2;
    yield* input.takeWhile((unit) => unit < MARKER && ![GREATER, LESS, NEWLINE].includes(unit), LONGEST_CLOSER);
    const name = input.textFrom(start + 2);
    const proper = /[a-z]{3}/.exec(syntax.valueEnd)?.[0];
    if (name !== key && !(proper && name.startsWith(proper))) return undefined;
    yield* input.take(">");
    yield* input.takeWhile(isSpace, MAX_GAP);
    return name;
  }

  *#seesUnusedKey(): Reader<boolean> {
    const { input } = this;
    const { syntax, unusedKeys } = this.context;
    if (!(yield* input.sees(syntax.beforeKey))) return false;
    if (isCompound(syntax.beforeKey, input.vocabulary)) return true;
    const keys = unusedKeys.map((name) => ({ name }));
    return yield* sees(input, [syntax.beforeKey, NAME, ...syntax.afterKey], keys);
  }

  /** The tail, and then the turn's end or another call. Moves as far as it looked. */
  *#seesCallEnd({ tail, again, single, head, end = [] }: CallSyntax): Reader<boolean> {
    const { input } = this;
    const [first = ""] = this.#tails;
    if (!(yield* input.seesAny(this.#tails))) return false;
    const { mayBeUnclosed, isWholeJson } = this.context;
    // Text that lacks both its closer and the tail's first tag shows too little sign of having ended.
    if (!(yield* input.sees(first)) && !isWholeJson()) return false;
    if (isCompound(first, input.vocabulary)) return true;
    // A value that a grammar holds to JSON cannot go on once it is whole.
    if (!mayBeUnclosed) return isWholeJson();
    input.fence ??= input.fenceAfterTail;
    yield* match(input, tail);
    if (again && !single && (yield* sees(input, [...again, ...head], this.context.tools))) return true;
    yield* match(input, end);
    return yield* endsTurn(input);
  }
}

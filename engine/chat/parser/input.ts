// The parser's input: a reply's bytes and markers so far, with a cursor.

import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { splitTag } from "../split-tag.ts";

/**
 * A step of the parser. It yields whenever it needs a token that has not come yet, so the parser reads like one
 * that has the whole reply, and cannot depend on how the tokens were grouped.
 */
export type Reader<Result = void> = Generator<void, Result, void>;

/** A unit of input is a byte, or `MARKER` plus a marker's token, or `END`. */
export const MARKER = 256;
export const END = -1;
export const NEWLINE = 0x0a;

export const isSpace = (unit: number): boolean => unit === 0x20 || unit === NEWLINE || unit === 0x09 || unit === 0x0d;

const encoder = new TextEncoder();

/** A reply as a row of units, with a cursor. Setting `cursor` back un-reads. */
export class Input {
  cursor = 0;
  /** How many tokens have come. */
  tokens = 0;
  ending: "none" | "ended" | "cut" = "none";
  /** Whether the input ran out in the middle of a tag that it agreed with. */
  starved = false;
  /** While set, this tag reads as the end of the input. */
  fence: string | undefined;
  /** While set, this tag becomes the fence for the rest of a value that runs past its call's tail. */
  fenceAfterTail: string | undefined;
  readonly #units: number[] = [];
  readonly #positions: number[] = [];
  readonly #tags = new Map<string, readonly number[]>();

  constructor(readonly vocabulary: Vocabulary) {}

  add(token: number): void {
    for (const unit of this.vocabulary.isMarker(token) ? [MARKER + token] : this.vocabulary.bytes(token)) {
      this.#units.push(unit);
      this.#positions.push(this.tokens);
    }
    this.tokens++;
  }

  /** An input that is whole, and has no markers. */
  static of(vocabulary: Vocabulary, bytes: readonly number[]): Input {
    const input = new Input(vocabulary);
    for (const byte of bytes) input.#units.push(byte);
    input.ending = "ended";
    return input;
  }

  /** A unit that has already come. */
  unitAt(index: number): number {
    return this.#units[index] ?? END;
  }

  /** Which token a unit came from. */
  positionAt(index: number): number {
    return this.#positions[index] ?? this.tokens;
  }

  bytesOf(unit: number): Iterable<number> {
    return unit < MARKER ? [unit] : this.vocabulary.bytes(unit - MARKER);
  }

  /** The text from `start` to the cursor, with markers spelled out. */
  textFrom(start: number): string {
    const bytes = this.#units.slice(start, this.cursor).flatMap((unit) => [...this.bytesOf(unit)]);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
  }

  unitsOf(tag: string): readonly number[] {
    let units = this.#tags.get(tag);
    if (!units) {
      units = splitTag(tag, this.vocabulary).flatMap((piece) => {
        const marker = this.vocabulary.marker(piece);
        return marker === undefined ? [...encoder.encode(piece)] : MARKER + marker;
      });
      this.#tags.set(tag, units);
    }
    return units;
  }

  *peek(): Reader<number> {
    if (this.fence !== undefined && (yield* this.sees(this.fence))) return END;
    while (this.cursor >= this.#units.length && this.ending === "none") yield;
    return this.unitAt(this.cursor);
  }

  /** Whether a tag comes next. Waits only while it still could. */
  *sees(tag: string): Reader<boolean> {
    return (yield* this.agreement(this.unitsOf(tag))) === this.unitsOf(tag).length;
  }

  /** How many of `units` come next. */
  *agreement(units: readonly number[]): Reader<number> {
    for (const [offset, unit] of units.entries()) {
      while (this.cursor + offset >= this.#units.length && this.ending === "none") yield;
      if (this.unitAt(this.cursor + offset) === unit) continue;
      this.starved ||= this.cursor + offset >= this.#units.length;
      return offset;
    }
    return units.length;
  }

  *take(tag: string): Reader<boolean> {
    const seen = yield* this.sees(tag);
    if (seen) this.cursor += this.unitsOf(tag).length;
    return seen;
  }

  /** Whether any of these tags comes next. */
  *seesAny(tags: readonly string[]): Reader<boolean> {
    for (const tag of tags) if (yield* this.sees(tag)) return true;
    return false;
  }

  /** Whether a limit has cut the reply before the end of `tag`, which it agrees with so far. */
  *isCutIn(tag: string): Reader<boolean> {
    const agreed = yield* this.agreement(this.unitsOf(tag));
    return this.ending === "cut" && agreed < this.unitsOf(tag).length && this.cursor + agreed >= this.#units.length;
  }

  /** Moves past the units that pass a test, and says how many there were. */
  *takeWhile(test: (unit: number) => boolean, most = Number.POSITIVE_INFINITY): Reader<number> {
    const start = this.cursor;
    while (this.cursor - start < most) {
      const unit = yield* this.peek();
      if (unit === END || !test(unit)) break;
      this.cursor++;
    }
    return this.cursor - start;
  }

  /** Moves past as much of `padding` as is there. */
  *skipPadding(padding: string): Reader {
    const length = yield* this.agreement(this.unitsOf(padding));
    this.cursor += length;
  }

  /** Whether the cursor is at the start of a line. A marker starts one too, as it starts a lexeme in the grammar. */
  atLineStart(): boolean {
    const previous = this.unitAt(this.cursor - 1);
    return previous === END || previous === NEWLINE || previous >= MARKER;
  }
}

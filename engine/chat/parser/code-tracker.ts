// Follows an answer's code spans and fences. constraints/places.ts does the same in the grammar.

import { FENCES, isCode, type Place } from "../markdown.ts";
import { type Input, MARKER, NEWLINE } from "./input.ts";

const whole = (pattern: string): RegExp => new RegExp(`^${pattern}$`);
const OPENS = FENCES.map(({ open }) => whole(open));
const CLOSES = FENCES.map(({ close }) => whole(close));

export const opensFence = (line: string): boolean => OPENS.some((pattern) => pattern.test(line));

export class CodeTracker {
  /** The place where `#stretch` began. */
  #from: Place = "line";
  #afterMarker = false;
  /** The bytes since the last newline or marker. */
  #stretch = "";

  constructor(
    private readonly input: Input,
    /** The first unit that has not been followed yet. */
    private next: number,
  ) {}

  /** The place of the cursor, which must not be before the last one that was asked for. */
  place(): Place {
    for (; this.next < this.input.cursor; this.next++) {
      const unit = this.input.unitAt(this.next);
      if (unit !== NEWLINE && unit < MARKER) {
        this.#stretch += String.fromCharCode(unit);
        continue;
      }
      const place = this.#place();
      this.#afterMarker = unit >= MARKER;
      this.#from = isCode(place) && (place !== "span" || this.#afterMarker) ? place : "line";
      this.#stretch = "";
    }
    return this.#place();
  }

  #place(): Place {
    const [from, stretch] = [this.#from, this.#stretch];
    if (stretch === "") return from;
    if (typeof from === "number") return !this.#afterMarker && CLOSES[from]?.test(stretch) ? "prose" : from;
    const fence = from === "line" ? OPENS.findIndex((pattern) => pattern.test(stretch)) : -1;
    if (fence >= 0) return fence;
    const runs = (stretch.match(/`+/g)?.length ?? 0) + Number(from === "span");
    return runs % 2 === 1 ? "span" : "prose";
  }
}

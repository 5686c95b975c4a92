// Reads unescaped text up to its delimiter.

import { END, type Input, type Reader } from "./input.ts";

/** Hands `use` each unit of raw text, and moves past the first `end`. Says whether that came. */
export function* readRawText(input: Input, end: string, use: (unit: number) => void): Reader<boolean> {
  const closer = input.unitsOf(end);
  for (;;) {
    const unit = yield* input.peek();
    if (unit === END) return false;
    if (unit === closer[0]) {
      const agreed = yield* input.agreement(closer);
      if (agreed === closer.length || input.unitAt(input.cursor + agreed) === END) {
        input.cursor += agreed;
        return agreed === closer.length;
      }
    }
    use(unit);
    input.cursor++;
  }
}

// Reads an unescaped value up to its delimiter.

import type { Delimiter } from "../../grammar/rules/free-text.ts";
import { END, type Input, NEWLINE, type Reader } from "./input.ts";

/**
 * Hands `use` each unit of a raw value, and moves past its delimiter. Says whether the delimiter came.
 * The newline before a delimiter on its own line is framing.
 */
export function* readRawText(input: Input, end: Delimiter, use: (unit: number) => void): Reader<boolean> {
  const tag = input.unitsOf(end.tag);
  const framed = [NEWLINE, ...tag];
  for (;;) {
    const unit = yield* input.peek();
    if (unit === END) return false;
    const closer = !end.ownLine ? tag : unit === NEWLINE ? framed : input.atLineStart() ? tag : undefined;
    if (closer && unit === closer[0]) {
      const agreed = yield* input.agreement(closer);
      const isCutShort = input.unitAt(input.cursor + agreed) === END;
      if (agreed === closer.length || isCutShort) {
        input.cursor += agreed;
        return agreed === closer.length;
      }
    }
    use(unit);
    input.cursor++;
  }
}

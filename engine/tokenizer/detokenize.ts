// Turns tokens back into text.

import { Buffer } from "node:buffer";
import type { Vocabulary } from "./vocabulary.ts";

/** The text that encodes to these tokens, markers included. */
export function detokenize(vocabulary: Vocabulary, tokens: readonly number[]): string {
  const text = Buffer.concat(tokens.map((token) => vocabulary.bytes(token))).toString();
  return vocabulary.addsSpace && text.startsWith(" ") ? text.slice(1) : text;
}

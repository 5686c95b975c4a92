// The parser of /v1/completions, for which all output is text.

import type { Parser } from "../chat/piece.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";

const NOTHING = new Uint8Array();

/** Reads a completion, in which every token is text and a control token is empty text. */
export function createRawParser(vocabulary: Vocabulary): Parser {
  let position = 0;
  return {
    push: (token) => [
      { kind: "text", bytes: vocabulary.isControl(token) ? NOTHING : vocabulary.bytes(token), position: position++ },
    ],
    end: () => [],
    reasoningTokens: 0,
  };
}

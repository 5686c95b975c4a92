// Refuses token ids outside the vocabulary, since native code does not check them.

import { Refusal } from "../refusal.ts";

export function checkTokens(
  tokens: readonly number[] | Int32Array,
  vocabularySize: number,
  field: Refusal["field"],
): void {
  const stray = tokens.find((token) => token >= vocabularySize);
  if (stray === undefined) return;
  throw new Refusal(`Token ${stray} is outside this model's vocabulary, which is 0 to ${vocabularySize - 1}.`, field);
}

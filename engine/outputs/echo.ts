// The logprobs and offsets of a prompt that a completion echoes.

import type { TokenLogprobs } from "../protocol/job.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";
import { codePoints } from "./block-writer.ts";
import type { ScoredToken } from "./event.ts";
import { scoredToken } from "./scored-token.ts";

/** `text` is the prompt as it is echoed. `logprobs` starts at the prompt's second token. */
export function echoedTokens(
  vocabulary: Vocabulary,
  prompt: readonly number[],
  text: string,
  logprobs: readonly TokenLogprobs[],
  alternatives: number,
): ScoredToken[] {
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  let length = 0;
  const starts = prompt.map((token) => {
    const start = length;
    length += codePoints(decoder.decode(vocabulary.bytes(token), { stream: true }));
    return start;
  });
  // Encoding may have put a start token or a space in front of the client's text.
  const added = length + codePoints(decoder.decode()) - codePoints(text);
  return prompt.map((token, index) => ({
    ...scoredToken(vocabulary, token, logprobs[index - 1], alternatives),
    offset: Math.max(0, (starts[index] as number) - added),
  }));
}

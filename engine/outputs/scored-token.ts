// Turns the engine's logprobs for a token into those of a reply.

import type { TokenLogprobs } from "../protocol/job.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";
import type { ListedToken } from "./event.ts";

/** JSON has no -Infinity, and this is the value that OpenAI sends for an impossible token. */
const LOWEST_LOGPROB = -9999;

const floored = (logprob: number): number =>
  Number.isNaN(logprob) ? LOWEST_LOGPROB : Math.max(logprob, LOWEST_LOGPROB);

export function scoredToken(
  vocabulary: Vocabulary,
  token: number,
  logprobs: TokenLogprobs | undefined,
  alternatives?: number,
): ListedToken {
  return {
    id: token,
    bytes: vocabulary.bytes(token),
    logprob: logprobs && floored(logprobs.logprob),
    top: (logprobs?.top ?? [])
      .slice(0, alternatives)
      .map(([id, logprob]) => ({ id, bytes: vocabulary.bytes(id), logprob: floored(logprob) })),
  };
}

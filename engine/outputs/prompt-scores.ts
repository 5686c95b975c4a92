// The logprobs and ranks of a prompt's tokens.

import type { Job, TokenLogprobs } from "../protocol/job.ts";
import type { Vocabulary } from "../tokenizer/vocabulary.ts";
import type { ListedToken, PromptScores } from "./event.ts";
import { promptScoreBytes } from "./memory-costs.ts";
import { scoredToken } from "./scored-token.ts";

/** `logprobs` starts at the prompt's second token. */
export function promptScores(
  vocabulary: Vocabulary,
  job: Job,
  logprobs: readonly TokenLogprobs[],
  alternatives: number,
): PromptScores {
  const listed = (token: number, index: number): ListedToken => {
    const scores = logprobs[index - 1];
    return { ...scoredToken(vocabulary, token, scores, alternatives), rank: scores?.rank };
  };
  return { tokens: () => job.prompt.values().map(listed), bytes: job.choice === 0 ? promptScoreBytes(job) : 0 };
}

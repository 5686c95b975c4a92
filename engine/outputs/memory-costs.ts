// Estimates of the memory that a running choice and a reply's events take, in bytes.

import type { Job } from "../protocol/job.ts";
import type { ReplyEvent } from "./event.ts";

const CHOICE = 8192;
/** As a number in arrays here and in the engine, and as text on its way there. */
const TOKEN = 48;
const EVENT = 48;
/** One token's logprob or one of its alternatives, from the engine's message to the reply's JSON. */
const LOGPROB = 160;
/** The tokens that can gather unread before a sequence is paused. */
const UNREAD = 512;
/** A token in a list, with no logprob. */
const LISTED = 96;

export function promptScoreBytes({ prompt, scoresPrompt, promptAlternatives, logprobs = 0 }: Job): number {
  return scoresPrompt ? prompt.length * LOGPROB * ((promptAlternatives ?? logprobs) + 1) : 0;
}

export function choiceBytes(job: Job): number {
  const { grammar = "", logprobs, scoredTokens, maxTokens, rules: { allowed = [], banned = [] } = {} } = job;
  const scored = logprobs === undefined ? 0 : Math.min(maxTokens, UNREAD) * ((scoredTokens?.length ?? logprobs) + 1);
  const ruled = banned.reduce((sum, phrase) => sum + phrase.length, allowed.length);
  return CHOICE + TOKEN * (job.prompt.length + ruled) + 2 * grammar.length + LOGPROB * scored + promptScoreBytes(job);
}

export function eventBytes(events: readonly ReplyEvent[]): number {
  let bytes = 0;
  for (const event of events) {
    if (event.type === "start") bytes += event.promptScores?.bytes ?? 0;
    if (event.type !== "delta" && event.type !== "tokens") continue;
    bytes += EVENT + (event.type === "delta" ? 2 * event.text.length : 0);
    for (const { logprob, top } of event.tokens ?? [])
      bytes += logprob === undefined ? LISTED : LOGPROB * (top.length + 1);
  }
  return bytes;
}

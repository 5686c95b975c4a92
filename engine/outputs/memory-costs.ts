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

export function choiceBytes({ prompt, grammar = "", logprobs, maxTokens }: Job, scoresPrompt: boolean): number {
  const scored = logprobs === undefined ? 0 : Math.min(maxTokens, UNREAD) + (scoresPrompt ? prompt.length : 0);
  return CHOICE + TOKEN * prompt.length + 2 * grammar.length + scored * LOGPROB * ((logprobs ?? 0) + 1);
}

export function eventBytes(events: readonly ReplyEvent[]): number {
  let bytes = 0;
  for (const event of events) {
    if (event.type !== "delta") continue;
    bytes += EVENT + 2 * event.text.length;
    for (const { top } of event.tokens ?? []) bytes += LOGPROB * (top.length + 1);
  }
  return bytes;
}

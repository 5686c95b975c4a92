// The refusal of a prompt that leaves no room in the context.

import { Refusal } from "../refusal.ts";

/** Agents match this message's wording, and read its two numbers, to decide when to compact a conversation. */
export class PromptTooLong extends Refusal {
  constructor(
    readonly tokens: number,
    readonly contextLength: number,
    /** Whether counting stopped early, so that the prompt is longer than `tokens`. */
    readonly atLeast: boolean,
  ) {
    super(
      `This model's maximum context length is ${contextLength} tokens. However, your request has ` +
        `${atLeast ? "at least " : ""}${tokens} input tokens, which leaves no room for a reply. Shorten the prompt.`,
      ["messages"],
      "context_length_exceeded",
    );
  }
}

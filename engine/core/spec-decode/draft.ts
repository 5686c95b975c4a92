// What a drafter gives the scheduler in speculative decoding. The model runner verifies it.

/** Guesses at a sequence's next tokens, and how many of them are expected to be accepted. */
export interface Draft {
  readonly tokens: readonly number[];
  readonly expected: number;
}

export const noDraft: Draft = { tokens: [], expected: 0 };

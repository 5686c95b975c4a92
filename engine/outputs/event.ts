// The events of a reply, which every dialect encodes, and the Reply that yields them.

import type { DroppedKeyword } from "../chat/request.ts";

export type Block = { readonly kind: "text" | "reasoning" } | { readonly kind: "call"; readonly name: string };

export interface Candidate {
  readonly id: number;
  readonly bytes: Uint8Array;
  readonly logprob: number;
}

/** A token of a prompt or a reply. It has no logprob if none was asked for, or if nothing predicts it. */
export interface ListedToken {
  readonly id: number;
  readonly bytes: Uint8Array;
  readonly logprob: number | undefined;
  readonly top: readonly Candidate[];
  /** Only in PromptScores. 1 is the likeliest. */
  readonly rank?: number;
}

export interface ScoredToken extends ListedToken {
  /** Where the token starts in its block's text, in code points. */
  readonly offset: number;
}

export interface PromptScores {
  /** Makes each token as it is read, since there can be millions of alternatives. */
  tokens(): IteratorObject<ListedToken>;
  /** The memory that it keeps alive. 0 for a prompt's later choices, which share the first one's. */
  readonly bytes: number;
}

export interface ReplyPrompt {
  readonly tokens: readonly number[] | Int32Array;
  /** Only for chat, and only on request. */
  readonly text?: string;
}

/** Why a choice is over. `stop` names the client's stop string or stop token, if one of them ended it. */
export interface Ending {
  readonly reason: "end" | "calls" | "length";
  readonly stop?: string | number;
}

export interface Delta {
  readonly text: string;
  /** Only for text blocks, and only on request. */
  readonly tokens?: readonly ScoredToken[];
}

/**
 * Each choice's events are `start, (open, delta*, close)*, finish`. A call's deltas are its arguments.
 * On request, `tokens` lists what a step sampled, before the events that come of it. `silent` says that none does.
 */
export type ReplyEvent = { readonly choice: number } & (
  | { readonly type: "start"; readonly promptScores?: PromptScores }
  | { readonly type: "tokens"; readonly tokens: readonly ListedToken[]; readonly silent: boolean }
  | { readonly type: "open"; readonly block: Block }
  | ({ readonly type: "delta"; readonly kind: Block["kind"] } & Delta)
  | { readonly type: "close"; readonly cut: boolean }
  | ({ readonly type: "finish" } & Ending)
);

export interface Usage {
  /** Counts each prompt once, however many choices it has. */
  readonly promptTokens: number;
  readonly cachedTokens: number;
  readonly outputTokens: number;
  /** Part of `outputTokens`. */
  readonly reasoningTokens: number;
}

/** Of the first choice to give a token. */
export interface Timing {
  /** How long it waited in the engine for a slot. */
  readonly queueMs: number;
  /** From the request's arrival. */
  readonly firstTokenMs: number;
}

/** A request that the model has accepted and is working on. */
export interface Reply {
  readonly choices: number;
  /** Each has an equal share of the choices, in order. */
  readonly prompts: readonly ReplyPrompt[];
  readonly dropped?: readonly DroppedKeyword[];
  /** Counts the tokens behind the events read so far. */
  readonly usage: Usage;
  /** Absent until the first token. */
  readonly timing?: Timing;
  /** The events of the next step, or undefined once every choice is over. Rejects on a failure or a cancel. */
  next(): Promise<readonly ReplyEvent[] | undefined>;
  cancel(): void;
}

// A generation job as the server sends it to the engine, and the progress that comes back.

import type { SamplerSettings } from "../../ffi/sampler.ts";
import type { PromptImage } from "./image.ts";

export type Sampling = SamplerSettings;

/** Ends a thought that has run for `tokens` tokens, by writing `closing` in the model's place. */
export interface ThinkingBudget {
  readonly tokens: number;
  /** The tokens that start a thought. Empty when the prompt already ends inside one. */
  readonly opener: readonly number[];
  /** The tokens with which the model ends a thought by itself. */
  readonly closer: readonly number[];
  readonly closing: readonly number[];
}

/** Which tokens may be sampled. Where a grammar leaves no other, these give way. */
export interface TokenRules {
  /** Unset, all are. */
  readonly allowed?: readonly number[];
  /** The last token of each is masked while the generated tokens end with its others. None is empty. */
  readonly banned?: readonly (readonly number[])[];
}

/** Whose a job is. It decides when the job runs, and never what it writes. */
export interface Origin {
  readonly client: string;
  /** The same for all the jobs of one request, and for no others. Not negative. */
  readonly request: number;
  /** Lower runs first, if the engine's settings say so. */
  readonly priority: number;
}

/** A converted LoRA adapter. An id is given once, so it also stands for the weights. It is above 0. */
export interface AdapterFile {
  readonly id: number;
  readonly path: string;
}

/** Everything that decides a sequence's tokens. */
export interface Job {
  /** At least one token. With `maxTokens`, no more than the context length. */
  readonly prompt: readonly number[];
  /** In the order of their places in the prompt. */
  readonly images?: readonly PromptImage[];
  readonly adapter?: AdapterFile;
  readonly sampling: Sampling;
  /** Which of a request's `n` choices this is. */
  readonly choice: number;
  /** May be 0, to score a prompt. */
  readonly maxTokens: number;
  /** `endTokens` are masked until this many tokens are out. */
  readonly minTokens: number;
  /** The tokens that end the sequence. The one that does is delivered as its last token. */
  readonly endTokens: readonly number[];
  /** Reports each token's logprob, with this many of the likeliest alternatives. */
  readonly logprobs?: number;
  /** With `logprobs`, a generated token's alternatives are these, and not the likeliest. */
  readonly scoredTokens?: readonly number[];
  /** Also reports logprobs for the prompt, from its second token on. */
  readonly scoresPrompt?: boolean;
  /** With `scoresPrompt`, gives the prompt's tokens their ranks, and this many alternatives in place of `logprobs`. */
  readonly promptAlternatives?: number;
  readonly rules?: TokenRules;
  /** A Lark grammar for llguidance. Where it may end, any of `endTokens` is allowed. */
  readonly grammar?: string;
  readonly thinking?: ThinkingBudget;
  /** The client expects the same tokens if it asks again: it gave a seed, or asked for no randomness. */
  readonly repeatable?: boolean;
  /** Only jobs with the same salt and adapter share cached prefixes. */
  readonly cacheSalt?: string;
  readonly origin?: Origin;
}

export interface TokenLogprobs {
  readonly logprob: number;
  readonly top: readonly (readonly [token: number, logprob: number])[];
  /** Among all tokens, from 1 for the likeliest. */
  readonly rank?: number;
}

/** `end`: the last token is one of `endTokens`. `complete`: the grammar is over and there is no end token to write. */
export type Finish = "end" | "complete" | "length";

/** What one step of the engine gave one sequence. */
export interface Progress {
  readonly tokens: readonly number[];
  /** One for each token, if the job asked. */
  readonly logprobs?: readonly TokenLogprobs[];
  /** In the first progress only: how many prompt tokens came from the prefix cache. */
  readonly cachedTokens?: number;
  /** In the first progress only: how long it waited in the scheduler for admission. */
  readonly queuedMs?: number;
  /** In the first progress only, if the job asked. */
  readonly promptLogprobs?: readonly TokenLogprobs[];
  readonly finish?: Finish;
}

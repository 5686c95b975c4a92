// Turns a tokenised prompt and a request's generation parameters into engine jobs.

import type { ModelFile } from "../../models/metadata/model-file.ts";
import type { Job, Sampling, TokenRules } from "../protocol/job.ts";
import { Refusal } from "../refusal.ts";
import { checkTokens } from "./check-tokens.ts";
import { PromptTooLong } from "./prompt-too-long.ts";

/** A request's sampling, stop and logprob settings, like vLLM's SamplingParams. Unset ones are the model's. */
export interface GenerationParams {
  readonly sampling: Partial<Sampling>;
  readonly choices?: number;
  /** Clamped to the operator's limit, and to the room that the prompt leaves. */
  readonly maxTokens?: number;
  readonly minTokens?: number;
  readonly stopStrings?: readonly string[];
  readonly stopTokens?: readonly number[];
  /** Keeps a stop string or stop token in the text. */
  readonly keepsStop?: boolean;
  /** Carries on past the model's own end tokens. */
  readonly ignoresEnd?: boolean;
  readonly showsControlTokens?: boolean;
  /** Asks for logprobs, with this many alternatives. */
  readonly logprobs?: number;
  /** The alternatives of each generated token, in place of the likeliest. */
  readonly scoredTokens?: readonly number[];
  /** Asks for the prompt's logprobs and ranks, with this many alternatives. */
  readonly promptLogprobs?: number;
  /** Asks for every token that is sampled. */
  readonly listsTokens?: boolean;
  /** Gives a chat's logprobs with that list, and not with its content. */
  readonly scoresAll?: boolean;
  /** Asks for a chat prompt's text. */
  readonly showsPrompt?: boolean;
  readonly allowedTokens?: readonly number[];
  readonly badWords?: readonly string[];
  readonly cacheSalt?: string;
}

/** What a request's jobs take from its prompt. */
export interface JobBase
  extends Pick<Job, "adapter" | "endTokens" | "grammar" | "images" | "thinking" | "scoresPrompt"> {
  readonly prompt: readonly number[] | Int32Array;
  /** The tokens of the request's bad words. */
  readonly banned?: TokenRules["banned"];
}

export interface ModelLimits {
  readonly contextLength: number;
  readonly vocabularySize: number;
  readonly samplingDefaults: ModelFile["samplingDefaults"];
}

function samplingOf(asked: Partial<Sampling>, defaults: ModelLimits["samplingDefaults"]): Sampling {
  return {
    temperature: asked.temperature ?? defaults.temperature ?? 1,
    topK: asked.topK ?? defaults.topK ?? 0,
    topP: asked.topP ?? defaults.topP ?? 1,
    minP: asked.minP ?? defaults.minP ?? 0,
    repetitionPenalty: asked.repetitionPenalty ?? defaults.repetitionPenalty ?? 1,
    presencePenalty: asked.presencePenalty ?? defaults.presencePenalty ?? 0,
    frequencyPenalty: asked.frequencyPenalty ?? defaults.frequencyPenalty ?? 0,
    logitBias: asked.logitBias ?? [],
    seed: asked.seed ?? Math.floor(Math.random() * Number.MAX_SAFE_INTEGER),
  };
}

function rulesOf(
  allowedTokens: readonly number[] | undefined,
  banned: TokenRules["banned"],
  vocabularySize: number,
): TokenRules | undefined {
  if (!allowedTokens) return banned && { banned };
  checkTokens(allowedTokens, vocabularySize, ["allowedTokens"]);
  const alwaysBanned = new Set(banned?.flatMap((phrase) => (phrase.length === 1 ? phrase : [])));
  if (allowedTokens.every((token) => alwaysBanned.has(token))) {
    throw new Refusal("Every one of these tokens is also a bad word. Allow another.", ["allowedTokens"]);
  }
  return { allowed: allowedTokens, banned };
}

/** Refuses whatever the engine could not run. Gives a function that makes one job for each choice of the prompt. */
export function planJobs(
  { banned, ...base }: JobBase,
  generation: GenerationParams,
  { contextLength, vocabularySize, samplingDefaults }: ModelLimits,
): () => Job[] {
  const { choices = 1, maxTokens: asked = Number.POSITIVE_INFINITY, minTokens = 0, stopTokens = [] } = generation;
  const sampling = samplingOf(generation.sampling, samplingDefaults);
  const biased = sampling.logitBias.map(([token]) => token);
  checkTokens(biased, vocabularySize, ["logitBias"]);
  checkTokens(stopTokens, vocabularySize, ["stopTokens"]);
  checkTokens(generation.scoredTokens ?? [], vocabularySize, ["scoredTokens"]);
  const rules = rulesOf(generation.allowedTokens, banned, vocabularySize);
  if (base.images && generation.promptLogprobs !== undefined) {
    throw new Refusal("An image has no tokens to score. Leave this out, or send only text.", ["promptLogprobs"]);
  }
  if (base.prompt.length === 0) throw new Refusal("The prompt is empty. Send at least one token.", ["messages"]);
  if (minTokens > asked) {
    throw new Refusal(`The least number of tokens, ${minTokens}, is above the output limit of ${asked}.`, [
      "minTokens",
    ]);
  }
  const room = contextLength - base.prompt.length;
  if (room < Math.min(asked, 1)) throw new PromptTooLong(base.prompt.length, contextLength, false);

  const maxTokens = Math.min(
    generation.maxTokens ?? samplingDefaults.maxTokens ?? room,
    samplingDefaults.maxTokensCap ?? room,
    room,
  );
  const [logprobs, promptLogprobs] = [generation.logprobs, generation.promptLogprobs].map(
    (count) => count && Math.min(count, vocabularySize),
  );
  // An echoed prompt's logprobs are taken from the same scores.
  const promptAlternatives =
    promptLogprobs === undefined ? undefined : Math.max(promptLogprobs, base.scoresPrompt ? (logprobs ?? 0) : 0);
  return () => {
    const shared = {
      ...base,
      prompt: base.prompt instanceof Int32Array ? Array.from(base.prompt) : base.prompt,
      sampling: { ...sampling, topK: Math.min(sampling.topK, vocabularySize) },
      maxTokens,
      minTokens: Math.min(minTokens, maxTokens),
      endTokens: [...new Set([...(generation.ignoresEnd ? [] : base.endTokens), ...stopTokens])],
      logprobs,
      ...(generation.scoredTokens && { scoredTokens: generation.scoredTokens }),
      ...(promptAlternatives !== undefined && { scoresPrompt: true, promptAlternatives }),
      ...(rules && { rules }),
      cacheSalt: generation.cacheSalt,
      repeatable: generation.sampling.seed !== undefined || sampling.temperature === 0,
    };
    return Array.from({ length: choices }, (_, choice) => ({ ...shared, choice }));
  };
}

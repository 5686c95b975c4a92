// The sampling and stop fields of OpenAI's routes, and their translation into GenerationParams.

import * as z from "zod";
import type { GenerationParams } from "../../engine/inputs/plan-jobs.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { jsonObject, list, optional, refused } from "../common/fields.ts";
import { priorityField } from "../common/priority.ts";
import {
  CacheSalt,
  StopString,
  StopStrings,
  samplingFields,
  samplingOf,
  stopStringsOf,
} from "../common/sampling-fields.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { formatFields } from "./format.ts";

const MOST_BIAS = 100;

/** How tokens are picked and when they end, as OpenAI and vLLM spell it on every route. */
export const DecodingFields = z.object({
  ...samplingFields,
  logit_bias: optional(
    jsonObject.meta({ type: "object", propertyNames: { pattern: "^\\d+$" }, additionalProperties: { type: "number" } }),
  ),
  stop: optional(z.union([StopString, StopStrings])),
  stop_token_ids: optional(list(z.int().min(0), LIMITS.stopTokens)),
  include_stop_str_in_output: optional(z.boolean()),
  skip_special_tokens: optional(z.boolean()),
  ignore_eos: optional(z.boolean()),
  min_tokens: optional(z.int().min(0)),
  cache_salt: CacheSalt,
  priority: priorityField,

  use_beam_search: refused("Use n to sample several choices.", false),
  length_penalty: refused("It applies only to beam search.", 1),
  truncate_prompt_tokens: refused("Shorten the prompt yourself; /tokenize counts it."),
  prompt_logprobs: refused("Use echo with logprobs on /v1/completions."),
  logprob_token_ids: refused("Use the top logprobs."),
  allowed_token_ids: refused("Use logit_bias or structured_outputs.choice."),
  bad_words: refused("Use logit_bias."),
  logits_processors: refused("Use logit_bias or structured_outputs."),
  repetition_detection: refused("Use an output limit or a penalty."),
  return_token_ids: refused("Use /tokenize.", false),
  return_tokens_as_token_ids: refused("Use /tokenize.", false),
  kv_transfer_params: refused("Prefill and decode run in one process."),
});
type DecodingFields = z.output<typeof DecodingFields>;

/** The fields that chat and completion requests share. */
export const GenerationFields = z.object({
  model: optional(z.string()),
  stream: optional(z.boolean()),
  stream_options: optional(
    z.object({ include_usage: optional(z.boolean()), continuous_usage_stats: optional(z.boolean()) }),
  ),
  n: optional(z.int().min(1).max(LIMITS.choices)),
  ...DecodingFields.shape,
  ...formatFields,
});
export type GenerationFields = z.output<typeof GenerationFields>;

function logitBiasOf({ logit_bias }: DecodingFields, sequences: number): [number, number][] {
  const entries = Object.entries(logit_bias ?? {});
  if (entries.length * sequences > LIMITS.biasedTokens) {
    throw invalid(
      ["logit_bias"],
      `Its size, times the number of choices, is over the limit of ${LIMITS.biasedTokens}.`,
    );
  }
  return entries.map(([token, bias]) => {
    if (!/^\d+$/.test(token)) throw invalid(["logit_bias"], `Expected token ids as keys, but got ${quoted(token)}.`);
    if (typeof bias !== "number") throw invalid(["logit_bias", token], `Expected a number, but got ${quoted(bias)}.`);
    return [Number(token), Math.max(-MOST_BIAS, Math.min(MOST_BIAS, bias))];
  });
}

export function generationOf(body: DecodingFields & { n?: number }, prompts = 1): GenerationParams {
  return {
    sampling: { ...samplingOf(body), logitBias: logitBiasOf(body, prompts * (body.n ?? 1)) },
    cacheSalt: body.cache_salt,
    choices: body.n,
    minTokens: body.min_tokens,
    stopStrings: stopStringsOf(body.stop),
    stopTokens: body.stop_token_ids,
    keepsStop: body.include_stop_str_in_output,
    ignoresEnd: body.ignore_eos,
    showsControlTokens: body.skip_special_tokens === false,
  };
}

const SPELLINGS: Record<string, string> = {
  logitBias: "logit_bias",
  stopTokens: "stop_token_ids",
  minTokens: "min_tokens",
  toolChoice: "tool_choice",
  templateArguments: "chat_template_kwargs",
  processorArguments: "mm_processor_kwargs",
  reasoningEffort: "reasoning_effort",
  thinkingBudget: "thinking_token_budget",
  ending: "continue_final_message",
};

/** `format` is the field that the request's constraint came from. */
export function spellField([head, ...rest]: Refusal["field"], format: Path = []): Path {
  if (head === undefined) return [];
  if (head === "format") return format;
  if (head === "tools" && rest.length > 1) return [head, ...rest.toSpliced(1, 0, "function")];
  return [SPELLINGS[head] ?? head, ...rest];
}

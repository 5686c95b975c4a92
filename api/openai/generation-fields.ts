// The sampling and stop fields of OpenAI's routes, and their translation into GenerationParams.

import * as z from "zod";
import type { GenerationParams } from "../../engine/inputs/plan-jobs.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { blankable, ignored, jsonObject, list, optional, refused, tokenIds } from "../common/fields.ts";
import { priorityField } from "../common/priority.ts";
import { RequestId } from "../common/request-id.ts";
import {
  CacheSalt,
  StopString,
  StopStrings,
  samplingFields,
  samplingOf,
  stopStringsOf,
} from "../common/sampling-fields.ts";
import { mm_payload, return_token_offsets, transferParams, vllm_xargs, watermarking } from "../common/vllm-fields.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { formatFields } from "./format.ts";
import { tokenFields } from "./token-fields.ts";
import { truncationFields } from "./truncation.ts";

const MOST_BIAS = 100;
const MOST_BAD_WORDS = 1024;
/** These two are over all choices, since the engine gets a copy for each. */
const MOST_BAD_CHARACTERS = 262_144;
const MOST_ALLOWED_TOKENS = 4_194_304;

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
  request_id: RequestId,
  allowed_token_ids: blankable(tokenIds),
  bad_words: blankable(list(z.string(), MOST_BAD_WORDS)),
  ...truncationFields,

  ...{ watermarking, vllm_xargs, mm_payload, ec_transfer_params: transferParams },
  spaces_between_special_tokens: ignored("No space is ever put between tokens.", false),

  use_beam_search: refused("Use n to sample several choices.", false),
  length_penalty: refused("It applies only to beam search.", 1),
  logits_processors: refused("Use logit_bias or structured_outputs."),
  repetition_detection: refused("Use an output limit or a penalty."),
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
  ...tokenFields,
  return_token_offsets,
  stream_interval: ignored("Tokens are sent as they come.", 1),
  return_weight_versions: ignored("The weights never change.", false),
  routed_experts_prompt_start: ignored("A reply does not say which experts made it.", 0),
});
export type GenerationFields = z.output<typeof GenerationFields>;

function checkSize(field: string, size: number, most: number): void {
  if (size > most) throw invalid([field], `Its size, times the number of choices, is over the limit of ${most}.`);
}

function logitBiasOf({ logit_bias }: DecodingFields, sequences: number): [number, number][] {
  const entries = Object.entries(logit_bias ?? {});
  checkSize("logit_bias", entries.length * sequences, LIMITS.biasedTokens);
  return entries.map(([token, bias]) => {
    if (!/^\d+$/.test(token)) throw invalid(["logit_bias"], `Expected token ids as keys, but got ${quoted(token)}.`);
    if (typeof bias !== "number") throw invalid(["logit_bias", token], `Expected a number, but got ${quoted(bias)}.`);
    return [Number(token), Math.max(-MOST_BIAS, Math.min(MOST_BIAS, bias))];
  });
}

export function generationOf(body: DecodingFields & { n?: number }, prompts = 1): GenerationParams {
  const sequences = prompts * (body.n ?? 1);
  const { allowed_token_ids: allowedTokens, bad_words: badWords, skip_special_tokens: skips } = body;
  checkSize("allowed_token_ids", (allowedTokens?.length ?? 0) * sequences, MOST_ALLOWED_TOKENS);
  checkSize("bad_words", (badWords?.join("").length ?? 0) * sequences, MOST_BAD_CHARACTERS);
  return {
    sampling: { ...samplingOf(body), logitBias: logitBiasOf(body, sequences) },
    allowedTokens,
    badWords,
    cacheSalt: body.cache_salt,
    choices: body.n,
    minTokens: body.min_tokens,
    stopStrings: stopStringsOf(body.stop),
    stopTokens: body.stop_token_ids,
    keepsStop: body.include_stop_str_in_output,
    ignoresEnd: body.ignore_eos,
    showsControlTokens: skips === undefined ? undefined : !skips,
  };
}

const SPELLINGS: Record<string, string> = {
  logitBias: "logit_bias",
  stopTokens: "stop_token_ids",
  minTokens: "min_tokens",
  allowedTokens: "allowed_token_ids",
  scoredTokens: "logprob_token_ids",
  promptLogprobs: "prompt_logprobs",
  truncation: "truncate_prompt_tokens",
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

// The fields with which chat and completions ask for token ids and for more logprobs, and those of their replies.

import * as z from "zod";
import type { GenerationParams } from "../../engine/inputs/plan-jobs.ts";
import type { ListedToken, PromptScores } from "../../engine/outputs/event.ts";
import { blankable, list } from "../common/fields.ts";
import { invalid } from "../http/api-error.ts";
import { LongList, longList } from "../http/json-response.ts";
import type { AppOptions } from "../http/route.ts";
import { Alternatives, alternativesAsked, tokenText } from "./logprobs.ts";

/** vLLM's limit. */
const MOST_SCORED_TOKENS = 256;

export const tokenFields = {
  return_token_ids: blankable(z.boolean()),
  return_tokens_as_token_ids: blankable(z.boolean().meta({ description: "Spells logprobs' tokens as token_id:N." })),
  prompt_logprobs: blankable(Alternatives),
  logprob_token_ids: blankable(list(z.int().min(0), MOST_SCORED_TOKENS)),
};
type TokenFields = z.output<z.ZodObject<typeof tokenFields>>;

export function scoringOf(
  body: TokenFields,
  logprobs: number | undefined,
  app: AppOptions,
): Pick<GenerationParams, "logprobs" | "promptLogprobs" | "scoredTokens"> {
  const { logprob_token_ids: scored } = body;
  if (scored && logprobs === undefined) throw invalid(["logprob_token_ids"], "Set logprobs as well.");
  const promptLogprobs = alternativesAsked(body.prompt_logprobs, "prompt_logprobs", app);
  return { logprobs, promptLogprobs, scoredTokens: scored && [...new Set(scored)] };
}

const Ranked = z
  .object({ logprob: z.number(), rank: z.int(), decoded_token: z.string() })
  .meta({ id: "RankedLogprob" });
const Position = z
  .record(z.string(), Ranked)
  .nullable()
  .meta({ description: "By token id: the prompt's token, and then the likeliest. Null for the first token." });

/** Each is sent only on request. */
export const promptFields = {
  prompt_token_ids: longList(z.int()).optional(),
  prompt_logprobs: longList(Position).optional(),
};
export const TokenIds = z.array(z.int()).meta({ description: "Every token that was sampled." }).optional();

export const idsOf = (tokens: readonly ListedToken[]): number[] => tokens.map(({ id }) => id);

function position({ id, bytes, logprob, rank = 0, top }: ListedToken): z.output<typeof Position> {
  if (logprob === undefined) return null;
  const ranked = new Map([[String(id), { logprob, rank, decoded_token: tokenText(bytes) }]]);
  for (const [index, other] of top.entries()) {
    if (other.id === id) continue;
    ranked.set(String(other.id), { logprob: other.logprob, rank: index + 1, decoded_token: tokenText(other.bytes) });
  }
  // Clients take the first key for the prompt's token, and a plain object would sort keys that are numbers.
  return new Proxy(Object.fromEntries(ranked), { ownKeys: () => [...ranked.keys()] });
}

export const promptLogprobs = ({ tokens }: PromptScores): LongList<z.output<typeof Position>> =>
  new LongList(() => tokens().map(position));

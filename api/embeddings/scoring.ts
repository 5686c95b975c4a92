// Scores pairs of texts, for both the rerank and the score routes.

import * as z from "zod";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { Pooled } from "../../engine/frontend/text-pooler.ts";
import type { TextPair } from "../../engine/inputs/pooling/request.ts";
import { ignored, jsonObject, optional } from "../common/fields.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, respelling } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import type { RouteContext } from "../http/route.ts";
import { inputOptionsOf, PoolingFields, speller, trackedUsage } from "./fields.ts";
import { cannot } from "./tasks.ts";

/** The fields that the rerank and score routes share. */
export const ScoringFields = z.object({
  ...PoolingFields.shape,
  max_tokens_per_query: optional(z.int().min(0)),
  max_tokens_per_doc: optional(z.int().min(0)),
  instruction: optional(z.string()),
  chat_template_kwargs: optional(jsonObject),
  add_special_tokens: ignored("A pair always has the model's special tokens.", true),
});

export interface Scoring {
  readonly body: z.output<typeof ScoringFields>;
  readonly pairs: readonly TextPair[];
  /** The field that holds the documents, and whether it is a list. */
  readonly field: readonly [name: string, listed: boolean];
}

export async function score(
  models: readonly ServedModel[],
  { body, pairs, field }: Scoring,
  { caller, track }: RouteContext,
): Promise<Pooled<number> & { name: string }> {
  const { model, name } = findModel(models, body.model, caller);
  const scorePairs = model.pooler?.score;
  if (!scorePairs) throw cannot({ model, name }, "score texts", "a reranker or an embedding model");
  const { instruction, chat_template_kwargs: variables } = body;
  // A query and an instruction count once for each document, so a small body can stand for far more text.
  const each = JSON.stringify([instruction, variables]).length;
  if (pairs.reduce((sum, { query, document }) => sum + each + query.length + document.length, 0) > LIMITS.bodyBytes) {
    throw invalid([field[0]], `The pairs come to over ${LIMITS.bodyBytes} characters. Send fewer, or a shorter query.`);
  }
  const options = {
    ...inputOptionsOf(body),
    // 0 is vLLM's way to say "no limit".
    queryTokens: body.max_tokens_per_query || undefined,
    documentTokens: body.max_tokens_per_doc || undefined,
    templateArguments: { ...(instruction === undefined ? {} : { instruction }), ...variables },
  };
  const scored = await respelling(speller(...field), () => scorePairs(pairs, options, caller));
  track(name, trackedUsage(scored.tokens));
  return { name, ...scored };
}

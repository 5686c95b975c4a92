// What each kind of pooling model can be asked for, and running a request's texts through one.

import type * as z from "zod";
import type { Pooled, PoolTexts } from "../../engine/frontend/text-pooler.ts";
import type { EmbedOptions } from "../../engine/inputs/pooling/request.ts";
import type { Pooling } from "../../models/metadata/pooling.ts";
import { isBatch } from "../common/fields.ts";
import type { Served } from "../common/find-model.ts";
import { type ApiError, invalid, quoted, respelling } from "../http/api-error.ts";
import type { RouteContext } from "../http/route.ts";
import { speller, type TextFields, trackedUsage } from "./fields.ts";

export const TASKS = ["embed", "classify", "token_embed", "token_classify"] as const;
export type Task = (typeof TASKS)[number];

/** vLLM's names. The first is the default. A decoder that takes an input in parts keeps only its last state. */
export function tasksOf({ classes, streams }: Pooling): readonly [Task, ...Task[]] {
  if (classes) return [classes.perToken ? "token_classify" : "classify"];
  return streams ? ["embed"] : ["embed", "token_embed"];
}

function natureOf({ classes }: Pooling): string {
  if (!classes) return "It is an embedding model: use /v1/embeddings.";
  if (classes.perToken) return "It classifies each token: use /pooling.";
  if (classes.labels.length === 1) return "It is a reranker: use /rerank or /score.";
  return `It is a classifier with ${classes.labels.length} labels: use /classify.`;
}

export function cannot({ model, name }: Served, what: string, needed: string): ApiError {
  const advice = model.pooler ? natureOf(model.pooler.pooling) : `Serve ${needed}.`;
  return invalid(["model"], `${quoted(name)} cannot ${what}. ${advice}`);
}

export async function poolTexts(
  pool: PoolTexts,
  name: string,
  { input, add_special_tokens: framed }: z.output<typeof TextFields>,
  options: EmbedOptions,
  { caller, track }: RouteContext,
): Promise<Pooled<Float32Array>> {
  const pooled = await respelling(speller("input", isBatch(input)), () =>
    pool(isBatch(input) ? input : [input], { ...options, framed }, caller),
  );
  track(name, trackedUsage(pooled.tokens));
  return pooled;
}

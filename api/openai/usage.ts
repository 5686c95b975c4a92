// The `usage` object of chat and completions.

import * as z from "zod";
import type { Usage as Ledger } from "../../engine/outputs/event.ts";
import type { AppOptions } from "../http/route.ts";

export const Usage = z
  .object({
    prompt_tokens: z.int(),
    completion_tokens: z.int(),
    total_tokens: z.int(),
    prompt_tokens_details: z.object({ cached_tokens: z.int() }).optional(),
    completion_tokens_details: z.object({ reasoning_tokens: z.int() }).optional(),
  })
  .meta({ id: "CompletionUsage" });
export type Usage = z.output<typeof Usage>;

export function usageOf(ledger: Ledger, { promptTokensDetails }: AppOptions): Usage {
  const { promptTokens, outputTokens, cachedTokens, reasoningTokens } = ledger;
  return {
    prompt_tokens: promptTokens,
    completion_tokens: outputTokens,
    total_tokens: promptTokens + outputTokens,
    prompt_tokens_details: promptTokensDetails ? { cached_tokens: cachedTokens } : undefined,
    completion_tokens_details: reasoningTokens > 0 ? { reasoning_tokens: reasoningTokens } : undefined,
  };
}

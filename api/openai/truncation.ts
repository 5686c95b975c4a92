// Reads `truncate_prompt_tokens` and `truncation_side`.

import * as z from "zod";
import type { Truncation } from "../../engine/chat/request.ts";
import { blankable, lenient } from "../common/fields.ts";

const Tokens = z
  .int()
  .refine((tokens) => tokens === -1 || tokens > 0, "Expected a number from 1 up, or -1 for as many as fit.")
  .meta({ description: "Cuts the prompt to this many tokens. -1 leaves room for one token of output." });

export const truncationFields = {
  truncate_prompt_tokens: blankable(Tokens),
  truncation_side: lenient(z.enum(["left", "right"]).meta({ description: "The side that is lost. Default: left." })),
};

export const renderTruncationFields = { ...truncationFields, truncate_prompt_tokens: lenient(Tokens) };

type TruncationFields = z.output<z.ZodObject<typeof truncationFields>> & { readonly max_tokens?: unknown };

/** With `max_tokens` of 0 there is no output to leave room for. */
export function truncationOf(body: TruncationFields, contextLength: number): Truncation | undefined {
  const { truncate_prompt_tokens: asked, truncation_side: side } = body;
  const fitting = contextLength - (body.max_tokens === 0 ? 0 : 1);
  return asked === undefined ? undefined : { tokens: asked === -1 ? fitting : Math.min(asked, fitting), side };
}

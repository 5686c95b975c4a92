import * as z from "zod";
import { PromptTooLong } from "../../engine/prompt/too-long.ts";
import type { ApiError } from "../api-error.ts";
import type { Dialect } from "../route.ts";

export const ErrorEnvelope = z
  .object({
    type: z.literal("error"),
    error: z.object({ type: z.string(), message: z.string() }),
    request_id: z.null(),
  })
  .meta({ id: "AnthropicError" });

function typeOf(status: number): string {
  if (status === 404) return "not_found_error";
  if (status === 413) return "request_too_large";
  return status >= 500 ? "api_error" : "invalid_request_error";
}

/** Agents match this wording, and read its numbers, to decide when to compact a conversation. */
function messageOf({ message, cause }: ApiError): string {
  if (!(cause instanceof PromptTooLong)) return message;
  const most = cause.contextLength - 1;
  return `prompt is too long: ${cause.tokens} tokens > ${most} maximum. ${cause.message}`;
}

export const anthropic: Dialect<typeof ErrorEnvelope> = {
  envelope: ErrorEnvelope,
  error: (error) => ({
    type: "error",
    error: { type: typeOf(error.status), message: messageOf(error) },
    request_id: null,
  }),
};

// Anthropic's error envelope.

import * as z from "zod";
import { PromptTooLong } from "../../engine/inputs/prompt-too-long.ts";
import type { ApiError } from "../http/api-error.ts";
import type { Dialect } from "../http/route.ts";

export const ErrorEnvelope = z
  .object({
    type: z.literal("error"),
    error: z.object({ type: z.string(), message: z.string() }),
    request_id: z.null(),
  })
  .meta({ id: "AnthropicError" });

const TYPES: Readonly<Record<number, string>> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  503: "overloaded_error",
};

const typeOf = (status: number): string => TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");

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

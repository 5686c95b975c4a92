// OpenAI's error envelope.

import * as z from "zod";
import type { Dialect } from "../http/route.ts";

export const ErrorEnvelope = z
  .object({
    error: z.object({
      message: z.string(),
      type: z.string(),
      param: z.string().nullable(),
      code: z.string().nullable(),
    }),
  })
  .meta({ id: "OpenAIError" });
export type ErrorEnvelope = z.output<typeof ErrorEnvelope>;

export const openai: Dialect<typeof ErrorEnvelope> = {
  envelope: ErrorEnvelope,
  error: ({ status, message, param = null, code = null }) => ({
    error: { message, type: status >= 500 ? "server_error" : "invalid_request_error", param, code },
  }),
};

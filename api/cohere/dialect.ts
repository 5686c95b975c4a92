// Cohere's error envelope.

import * as z from "zod";
import type { Dialect } from "../http/route.ts";

const ErrorEnvelope = z.object({ id: z.string(), message: z.string() }).meta({ id: "CohereError" });

export const cohere: Dialect<typeof ErrorEnvelope> = {
  envelope: ErrorEnvelope,
  error: ({ message, code }) => ({ id: crypto.randomUUID(), message: code ? `${message} (${code})` : message }),
};

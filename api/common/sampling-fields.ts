// The sampling, stop and cache-salt fields that dialects share.

import * as z from "zod";
import type { Sampling } from "../../engine/protocol/job.ts";
import { LIMITS } from "../http/limits.ts";
import { list, optional } from "./fields.ts";

/** Below this, dividing by the temperature overflows; the outcome is the likeliest token either way. */
const GREEDY_BELOW = 1e-5;

const penalty = optional(z.number().min(-2).max(2));

/** The sampling fields that dialects share. */
export const samplingFields = {
  temperature: optional(z.number().min(0).max(2)),
  top_p: optional(z.number().min(0).max(1)),
  top_k: optional(z.int().min(-1).meta({ description: "0 or -1 is no limit." })),
  min_p: optional(z.number().min(0).max(1)),
  presence_penalty: penalty,
  frequency_penalty: penalty,
  repetition_penalty: optional(z.number().min(0.01).max(100)),
  seed: optional(z.number().refine(Number.isInteger, "Expected a whole number.").meta({ type: "integer" })),
};

export function samplingOf(fields: z.output<z.ZodObject<typeof samplingFields>>): Partial<Sampling> {
  const { temperature, top_k, seed } = fields;
  return {
    temperature: temperature !== undefined && temperature < GREEDY_BELOW ? 0 : temperature,
    topK: top_k === -1 ? 0 : top_k,
    topP: fields.top_p,
    minP: fields.min_p,
    presencePenalty: fields.presence_penalty,
    frequencyPenalty: fields.frequency_penalty,
    repetitionPenalty: fields.repetition_penalty,
    // Clients send 64-bit seeds, and -1 for a random one.
    seed: seed === undefined || seed === -1 ? undefined : seed % Number.MAX_SAFE_INTEGER,
  };
}

export const CacheSalt = optional(
  z.string().max(LIMITS.saltLength).meta({ description: "Only requests with the same salt share cached prefixes." }),
);

export const StopString = z.string().max(LIMITS.stopStringLength);
export const StopStrings = list(StopString, LIMITS.stopStrings);

/** An empty string would stop at once, and half a surrogate pair would cut a character in two. */
export function stopStringsOf(stop: string | readonly string[] = []): string[] {
  return [stop].flat().flatMap((text) => (text === "" ? [] : text.toWellFormed()));
}

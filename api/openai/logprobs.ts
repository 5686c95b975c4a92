// Writes logprobs in the forms of chat and of completions.

import { Buffer, isUtf8 } from "node:buffer";
import * as z from "zod";
import type { Candidate, ScoredToken } from "../../engine/outputs/event.ts";

const Alternative = z.object({ token: z.string(), logprob: z.number(), bytes: z.array(z.int()) });

export const ChatLogprob = Alternative.extend({ top_logprobs: z.array(Alternative) }).meta({ id: "TokenLogprob" });

export const CompletionLogprobs = z.object({
  tokens: z.array(z.string()),
  token_logprobs: z.array(z.number().nullable()),
  top_logprobs: z.array(z.record(z.string(), z.number()).nullable()),
  text_offset: z.array(z.int()),
});

export const tokenText = (bytes: Uint8Array): string => Buffer.from(bytes).toString();

function alternative({ bytes, logprob }: Candidate): z.output<typeof Alternative> {
  return { token: tokenText(bytes), logprob, bytes: [...bytes] };
}

export function chatLogprob({ bytes, logprob = 0, top }: ScoredToken): z.output<typeof ChatLogprob> {
  return { ...alternative({ bytes, logprob }), top_logprobs: top.map(alternative) };
}

/** Completions key alternatives by their text, so part of a character is spelled as OpenAI does: `bytes:\xe2\x80`. */
function tokenKey(bytes: Uint8Array): string {
  return isUtf8(bytes) ? tokenText(bytes) : `bytes:${bytes.toHex().replace(/../g, "\\x$&")}`;
}

/** The chosen token is always among the alternatives. Of two with the same text, the likelier stands. */
function alternativesOf({ bytes, logprob, top }: ScoredToken): Record<string, number> | null {
  if (logprob === undefined) return null;
  const byText = new Map<string, number>();
  for (const candidate of [...top, { bytes, logprob }]) {
    const key = tokenKey(candidate.bytes);
    if (!byText.has(key)) byText.set(key, candidate.logprob);
  }
  return Object.fromEntries(byText);
}

export function completionLogprobs(tokens: readonly ScoredToken[]): z.output<typeof CompletionLogprobs> {
  return {
    tokens: tokens.map((token) => tokenKey(token.bytes)),
    token_logprobs: tokens.map((token) => token.logprob ?? null),
    top_logprobs: tokens.map(alternativesOf),
    text_offset: tokens.map((token) => token.offset),
  };
}

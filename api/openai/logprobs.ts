// Reads how many alternatives a request wants, and writes logprobs in the forms of chat and of completions.

import { Buffer, isUtf8 } from "node:buffer";
import * as z from "zod";
import type { Candidate, ListedToken, ScoredToken } from "../../engine/outputs/event.ts";
import { invalid } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import type { AppOptions } from "../http/route.ts";

export const Alternatives = z
  .int()
  .min(-1)
  .meta({ description: `At most ${LIMITS.topLogprobs}, or the server's --max-logprobs. -1 is the whole vocabulary.` });

export function alternativesAsked(sent: number | undefined, field: string, app: AppOptions): number | undefined {
  const { maxLogprobs: most = LIMITS.topLogprobs } = app;
  const count = sent === -1 ? Number.POSITIVE_INFINITY : sent;
  if (count === undefined || count <= most || most === -1) return count;
  throw invalid(
    [field],
    `Expected 0 to ${most}, but got ${sent}. Start the server with --max-logprobs ${sent} to allow it.`,
  );
}

export interface LogprobStyle {
  /** Spells a token as `token_id:N`. */
  readonly asIds?: boolean;
  /** Set if the request named the alternatives. As in vLLM, the chosen token then comes before them. */
  readonly named?: boolean;
}

const Alternative = z.object({ token: z.string(), logprob: z.number(), bytes: z.array(z.int()) });

export const ChatLogprob = Alternative.extend({ top_logprobs: z.array(Alternative) }).meta({ id: "TokenLogprob" });

export const CompletionLogprobs = z.object({
  tokens: z.array(z.string()),
  token_logprobs: z.array(z.number().nullable()),
  top_logprobs: z.array(z.record(z.string(), z.number()).nullable()),
  text_offset: z.array(z.int()),
});

export const tokenText = (bytes: Uint8Array): string => Buffer.from(bytes).toString();

type Token = Pick<Candidate, "id" | "bytes">;

const placeholder = ({ id }: Token): string => `token_id:${id}`;

export function chatLogprob(token: ListedToken, { asIds, named }: LogprobStyle): z.output<typeof ChatLogprob> {
  const alternative = (candidate: Candidate): z.output<typeof Alternative> => ({
    token: asIds ? placeholder(candidate) : tokenText(candidate.bytes),
    logprob: candidate.logprob,
    bytes: [...candidate.bytes],
  });
  const { id, bytes, logprob = 0, top } = token;
  const chosen = { id, bytes, logprob };
  const listed = named ? [chosen, ...top.filter((other) => other.id !== id)] : top;
  return { ...alternative(chosen), top_logprobs: listed.map(alternative) };
}

/** Completions key alternatives by their text, so part of a character is spelled as OpenAI does: `bytes:\xe2\x80`. */
function textKey({ bytes }: Token): string {
  return isUtf8(bytes) ? tokenText(bytes) : `bytes:${bytes.toHex().replace(/../g, "\\x$&")}`;
}

/** The chosen token is always among the alternatives. Of two with the same text, the likelier stands. */
function alternativesOf(
  { id, bytes, logprob, top }: ScoredToken,
  keyOf: typeof textKey,
): Record<string, number> | null {
  if (logprob === undefined) return null;
  const byKey = new Map<string, number>();
  for (const candidate of [...top, { id, bytes, logprob }]) {
    const key = keyOf(candidate);
    byKey.set(key, Math.max(candidate.logprob, byKey.get(key) ?? candidate.logprob));
  }
  return Object.fromEntries(byKey);
}

export function completionLogprobs(
  tokens: readonly ScoredToken[],
  { asIds }: LogprobStyle,
): z.output<typeof CompletionLogprobs> {
  const keyOf = asIds ? placeholder : textKey;
  return {
    tokens: tokens.map(keyOf),
    token_logprobs: tokens.map((token) => token.logprob ?? null),
    top_logprobs: tokens.map((token) => alternativesOf(token, keyOf)),
    text_offset: tokens.map((token) => token.offset),
  };
}

// What the log keeps of a request. No key, query, body or error message: those hold secrets and prompts.

import type { Reply, Usage } from "../../engine/outputs/event.ts";
import type { Reason } from "./reasons.ts";

export interface RequestRecord extends ReplyFields {
  readonly request_id: string;
  readonly method: string;
  readonly path: string;
  /** For a stream that broke off after its 200, the status that it would have had. 499: the client left. */
  readonly status: number;
  readonly duration_ms: number;
  /** The error's code, or else the field at fault. */
  readonly error?: string;
  readonly reason?: Reason;
  /** The name of its API key. */
  readonly key?: string;
  readonly traceparent?: string;
}

interface ReplyFields {
  readonly model?: string;
  readonly prompt_tokens?: number;
  readonly cached_tokens?: number;
  readonly output_tokens?: number;
  readonly sound_seconds?: number;
  /** The prompt's tokens that were not cached. */
  readonly new_tokens?: number;
  readonly queue_ms?: number;
  readonly first_token_ms?: number;
}

/** What a request's log line and headers take from its reply. */
export interface Tracked extends Pick<Reply, "dropped" | "timing"> {
  readonly usage: Partial<Usage> & { readonly soundSeconds?: number };
}

export function replyFields(model: string, { usage, timing }: Tracked): ReplyFields {
  const { promptTokens = 0, cachedTokens = 0 } = usage;
  return {
    model,
    prompt_tokens: usage.promptTokens,
    cached_tokens: usage.cachedTokens,
    output_tokens: usage.outputTokens,
    ...(usage.soundSeconds && { sound_seconds: usage.soundSeconds }),
    // What was cached is known only with the first token.
    ...(timing && {
      new_tokens: promptTokens - cachedTokens,
      queue_ms: Math.round(timing.queueMs),
      first_token_ms: Math.round(timing.firstTokenMs),
    }),
  };
}

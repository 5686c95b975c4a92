// Adds token ids, and what a request asked to see of its prompt, to the chunks of a chat or completion stream.

import type { ListedToken, ReplyEvent } from "../../engine/outputs/event.ts";
import type { Encoder } from "../http/sse.ts";
import type { ErrorEnvelope } from "./dialect.ts";
import { promptLogprobs } from "./token-fields.ts";

export interface TokenChunks<Choice> {
  /** Chat has one prompt, whose fields are the chunk's own. In completions they are each choice's. */
  readonly promptIn: "chunk" | "choice";
  promptFields(index: number): object;
  tokenFields(tokens: readonly ListedToken[]): Partial<Choice>;
}

/**
 * A step's tokens go on the first chunk that comes of them. The prompt's ids go on the very first chunk, even if that
 * is a heartbeat, since clients look nowhere else.
 */
export function withTokens<Chunk extends { choices: { index: number }[] }>(
  encoder: Encoder<Chunk | ErrorEnvelope>,
  { promptIn, promptFields, tokenFields }: NoInfer<TokenChunks<Chunk["choices"][number]>>,
): Encoder<Chunk | ErrorEnvelope> {
  const unsent = new Map<number, readonly ListedToken[]>();
  const introduced = new Set<number>();

  function complete(chunk: Chunk | ErrorEnvelope, event?: ReplyEvent): Chunk | ErrorEnvelope {
    const [choice] = "choices" in chunk ? chunk.choices : [];
    if (!choice) return chunk;
    const { index } = choice;
    const [holder, prompt] = promptIn === "chunk" ? [chunk, 0] : [choice, index];
    if (!introduced.has(prompt)) Object.assign(holder, promptFields(index));
    introduced.add(prompt);
    if (event?.type === "start" && event.promptScores && index === prompt) {
      Object.assign(holder, { prompt_logprobs: [...promptLogprobs(event.promptScores).items()] });
    }
    const tokens = unsent.get(index);
    if (tokens) Object.assign(choice, tokenFields(tokens));
    unsent.delete(index);
    return chunk;
  }

  return {
    ...encoder,
    encode(event) {
      if (event.type === "tokens") unsent.set(event.choice, [...(unsent.get(event.choice) ?? []), ...event.tokens]);
      return encoder.encode(event).map((chunk) => complete(chunk, event));
    },
    heartbeat: () => encoder.heartbeat().map((chunk) => complete(chunk)),
  };
}

// Holds a prompt to its limit on images.

import type { ImagePart, Message } from "../../chat/request.ts";
import { Refusal } from "../../refusal.ts";

export const imagesOf = (message: Message): ImagePart[] =>
  message.role === "assistant" ? [] : (message.parts ?? []).filter((part) => typeof part !== "string");

/**
 * The images to leave out: the oldest in tool results, since an agent cannot take them out of its history. Each one that
 * goes ends the cached prefix, so they go half a limit at a time, but never needlessly from the newest results.
 */
export function imagesOverLimit(messages: readonly Message[], limit: number): ImagePart[] {
  const own = messages.filter(({ role }) => role !== "tool").flatMap(imagesOf);
  const first = own[limit];
  if (first) {
    const advice = "Send fewer, or raise --limit-mm-per-prompt.";
    throw new Refusal(
      `At most ${limit} image(s) may be provided in one prompt, and this has ${own.length}. ${advice}`,
      first.path,
    );
  }
  const inResults = (some: readonly Message[]): ImagePart[] =>
    some.filter(({ role }) => role === "tool").flatMap(imagesOf);
  const results = inResults(messages);
  const room = limit - own.length;
  const excess = results.length - room;
  if (excess <= 0) return [];
  const step = Math.max(1, Math.floor(room / 2));
  const seen = inResults(messages.slice(0, messages.findLastIndex(({ role }) => role === "assistant") + 1)).length;
  return results.slice(0, Math.max(excess, Math.min(seen, step * Math.ceil(excess / step))));
}

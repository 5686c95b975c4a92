// Cuts a prompt to the number of tokens that its request asks for.

import type { Truncation } from "../chat/request.ts";
import { Refusal } from "../refusal.ts";

/** Takes and yields a prompt's tokens in parts, so that no more than those that are kept are ever held. */
export function* truncated(parts: Iterable<readonly number[]>, truncation?: Truncation): Generator<readonly number[]> {
  if (!truncation) return yield* parts;
  const { tokens: most, side = "left" } = truncation;
  let kept: readonly number[] = [];
  for (const part of parts) {
    const all = kept.concat(part);
    kept = side === "left" ? all.slice(Math.max(0, all.length - most)) : all.slice(0, most);
    if (side === "right" && kept.length === most) break;
  }
  yield kept;
}

/** For a prompt with images, whose rows must stay whole and between their markers. */
export function checkUncut(length: number, truncation: Truncation | undefined): void {
  if (!truncation || length <= truncation.tokens) return;
  const sizes = `It has ${length} tokens, which is over ${truncation.tokens}.`;
  throw new Refusal(`A prompt with an image cannot be cut. ${sizes} Send fewer messages or images.`, ["truncation"]);
}

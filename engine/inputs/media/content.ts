// Builds a message's content from its texts and images.

import type { Content, ImagePart } from "../../chat/request.ts";

export type Piece = string | ImagePart;

/** Parts go on lines of their own, as in vLLM. */
export const joinParts = (texts: readonly string[]): string => texts.filter((text) => text !== "").join("\n");

/** Texts that are side by side become one. */
export function contentOf(pieces: readonly Piece[]): Content {
  const text = joinParts(pieces.filter((piece) => typeof piece === "string"));
  if (pieces.every((piece) => typeof piece === "string")) return { text };
  const parts: Piece[] = [];
  for (const piece of pieces.filter((each) => each !== "")) {
    const last = parts.at(-1);
    if (typeof piece === "string" && typeof last === "string") parts[parts.length - 1] = `${last}\n${piece}`;
    else parts.push(piece);
  }
  return { text, parts };
}

/** What the model reads in place of an image in a tool result. `cause` is one or more sentences. */
export const imageNote = (cause: string): string => `[Omitted: an image. ${cause}]`;

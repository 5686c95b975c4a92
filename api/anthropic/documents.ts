// Writes Anthropic's document and search result blocks as texts and images.

import * as z from "zod";
import { Content, type Piece, type Reader, type Sight } from "../common/content.ts";
import { optional, tagged } from "../common/fields.ts";
import type { Path } from "../http/api-error.ts";

export const DocumentBlock = z.object({
  type: z.literal("document"),
  source: tagged([
    z.object({ type: z.literal("text"), data: z.string() }),
    z.object({ type: z.literal("content"), content: Content }),
  ]),
  title: optional(z.string()),
  context: optional(z.string()),
});

export const SearchResultBlock = z.object({
  type: z.literal("search_result"),
  source: optional(z.string()),
  title: optional(z.string()),
  content: Content,
});

/** The tags show the model where a source ends and the user's own words begin. */
function framed(tag: string, headers: Record<string, string | undefined>, pieces: readonly Piece[]): Piece[] {
  const lines = Object.entries(headers).map(([label, value]) => (value === undefined ? "" : `${label}: ${value}`));
  return [`<${tag}>`, ...lines, ...pieces, `</${tag}>`];
}

export function documentPieces(block: z.output<typeof DocumentBlock>, path: Path, sight: Sight, read: Reader): Piece[] {
  const { source, title, context } = block;
  if (source.type === "other") return read([{ type: "document" }], path, sight);
  const pieces = source.type === "text" ? [source.data] : read(source.content, [...path, "source", "content"], sight);
  return framed("document", { Title: title, Context: context }, pieces);
}

export function searchResultPieces(
  block: z.output<typeof SearchResultBlock>,
  path: Path,
  sight: Sight,
  read: Reader,
): Piece[] {
  const pieces = read(block.content, [...path, "content"], sight);
  return framed("search_result", { Title: block.title, Source: block.source }, pieces);
}

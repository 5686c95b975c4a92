// Writes Anthropic's document and search result blocks as text.

import * as z from "zod";
import { Content, joinParts } from "../common/content.ts";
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

/** Decides what becomes of content that is not text: `plainText` refuses it, and `resultText` leaves a note. */
type Reader = (content: Content, path: Path) => string;

/** The tags show the model where a source ends and the user's own words begin. */
function framed(tag: string, headers: Record<string, string | undefined>, text: string): string {
  const lines = Object.entries(headers).map(([label, value]) => (value === undefined ? "" : `${label}: ${value}`));
  return joinParts([`<${tag}>`, ...lines, text, `</${tag}>`]);
}

export function documentText(block: z.output<typeof DocumentBlock>, path: Path, read: Reader): string {
  const { source, title, context } = block;
  if (source.type === "other") return read([{ type: "document" }], path);
  const text = source.type === "text" ? source.data : read(source.content, [...path, "source", "content"]);
  return framed("document", { Title: title, Context: context }, text);
}

export function searchResultText(block: z.output<typeof SearchResultBlock>, path: Path, read: Reader): string {
  const text = read(block.content, [...path, "content"]);
  return framed("search_result", { Title: block.title, Source: block.source }, text);
}

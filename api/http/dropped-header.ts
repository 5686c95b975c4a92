// The response headers that tell a client which keywords of its schemas, and which of its fields, have no effect.

import type { DroppedKeyword } from "../../engine/chat/request.ts";

/** By default, nginx fails a response whose headers pass 4 KiB in all. */
const MOST_CHARACTERS = 2000;

/** Names and keys are the client's text, so all but plain characters are percent-encoded. */
const encoded = (text: string): string => text.toWellFormed().replace(/[^\w$./~-]+/gu, encodeURIComponent);

/** Lists `#/pointer` for the output format and `tool#/pointer` for a tool, and then `+N` for those that do not fit. */
export function droppedHeader(dropped: readonly DroppedKeyword[]): Record<string, string> {
  const entries: string[] = [];
  let room = MOST_CHARACTERS;
  for (const { tool = "", pointer } of dropped) {
    const entry = `${encoded(tool)}#${encoded(pointer.slice(1, MOST_CHARACTERS + 1))}`;
    room -= entry.length + ", ".length;
    if (room < 0) break;
    entries.push(entry);
  }
  if (entries.length < dropped.length) entries.push(`+${dropped.length - entries.length}`);
  return entries.length > 0 ? { "x-dropped-keywords": entries.join(", ") } : {};
}

export const ignoredHeader = (fields: readonly string[]): Record<string, string> =>
  fields.length > 0 ? { "x-ignored-fields": fields.map(encoded).join(", ") } : {};

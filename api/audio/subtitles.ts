// Writes segments as SubRip or WebVTT. A cue's text stays text: it cannot end its cue, start another or be markup.

import type { Word } from "../../engine/frontend/transcriber.ts";

function clock(seconds: number, point: string): string {
  const ms = Math.round(seconds * 1000);
  const digits = (value: number, count = 2): string => `${Math.floor(value)}`.padStart(count, "0");
  return `${digits(ms / 3_600_000)}:${digits((ms / 60_000) % 60)}:${digits((ms / 1000) % 60)}${point}${digits(ms % 1000, 3)}`;
}

function cues(segments: readonly Word[], point: string, escaped: (text: string) => string): string[] {
  return segments.flatMap(({ text, start, end }) => {
    const line = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
    return line === "" ? [] : `${clock(start, point)} --> ${clock(end, point)}\n${escaped(line)}\n\n`;
  });
}

/** SubRip has no escapes, so an invisible word joiner breaks up an arrow, a tag and a style code. */
export const srt = (segments: readonly Word[]): string =>
  cues(segments, ",", (text) => text.replace(/--(?=>)|<(?=[/a-z])|\{(?=\\)/gi, "$&\u2060"))
    .map((cue, index) => `${index + 1}\n${cue}`)
    .join("");

const vttEscaped = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const vtt = (segments: readonly Word[]): string => `WEBVTT\n\n${cues(segments, ".", vttEscaped).join("")}`;

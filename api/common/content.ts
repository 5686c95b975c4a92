// Reads a message's content, a string or a list of typed parts, as text.

import * as z from "zod";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { list } from "./fields.ts";

const Part = z
  .object({
    type: z.string(),
    text: z.string().nullish(),
    refusal: z.string().nullish(),
    thinking: z.string().nullish(),
  })
  .meta({ description: "Text. Other media are refused, except in a tool result, where they become a note." });
type Part = z.output<typeof Part>;

/** Every dialect lets a message be a string or a list of typed parts. */
export const Content = z.union([z.string(), list(Part, LIMITS.parts)]).meta({ id: "Content" });
export type Content = z.output<typeof Content>;

const TEXT_TYPES = new Set(["text", "input_text", "output_text", "refusal"]);

const partsOf = (content: Content | null | undefined): readonly Part[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

/** Parts go on lines of their own, as in vLLM. */
export const joinParts = (texts: readonly string[]): string => texts.filter((text) => text !== "").join("\n");

function partText(part: Part, path: Path): string {
  if (!TEXT_TYPES.has(part.type)) throw unreadable(part.type, path);
  const text = part.text ?? part.refusal;
  if (typeof text !== "string") throw invalid([...path, "text"], "This field is required. Send a string.");
  return text;
}

export const unreadable = (type: string, path: Path): Error =>
  invalid(path, `This server reads only text, and cannot take content of type ${quoted(type)}. Send text instead.`);

export function plainText(content: Content | null | undefined, path: Path): string {
  return joinParts(partsOf(content).map((part, index) => partText(part, [...path, index])));
}

/** An assistant's content, in which some clients replay its thought as a part. */
export function thoughtAndText(content: Content | undefined, path: Path): { thought?: string; text: string } {
  const parts = partsOf(content);
  const texts = parts.map((part, index) => (part.type === "thinking" ? "" : partText(part, [...path, index])));
  return { thought: joinParts(parts.map((part) => part.thinking ?? "")) || undefined, text: joinParts(texts) };
}

/** An agent replays a tool result for ever, so refusing an image in one would end its conversation for good. */
export function resultText(content: Content | null | undefined): string {
  const note = (type: string): string => `[Omitted: content of type ${quoted(type)}. This model reads only text.]`;
  return joinParts(
    partsOf(content).map((part) => (TEXT_TYPES.has(part.type) ? (part.text ?? part.refusal ?? "") : note(part.type))),
  );
}

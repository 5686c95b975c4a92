// Reads a message's content, a string or a list of typed parts, as texts and images.

import * as z from "zod";
import { isObject } from "../../common/json.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { contentOf, imageNote, joinParts, type Piece } from "../../engine/inputs/media/content.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { LIMITS } from "../http/limits.ts";
import { list } from "./fields.ts";
import { imageFields, isImageType, sourceFault, sourceOf } from "./image-fields.ts";

export { contentOf, joinParts, type Piece };

export const Part = z
  .object({
    type: z.string(),
    text: z.string().nullish(),
    refusal: z.string().nullish(),
    thinking: z.string().nullish(),
    ...imageFields,
  })
  .meta({
    id: "ContentPart",
    description: "Text or an image. Other media are refused, except in a tool result, where they become a note.",
  });
export type Part = z.output<typeof Part>;

/** As in vLLM, an image may leave out its type. */
const withType = (part: unknown): unknown =>
  isObject(part) && part.type === undefined && "image_url" in part ? { ...part, type: "image_url" } : part;

/** Every dialect lets a message be a string or a list of typed parts. */
export const Content = z.union([z.string(), list(z.preprocess(withType, Part), LIMITS.parts)]).meta({ id: "Content" });
export type Content = z.output<typeof Content>;

/** What the model that is asked can read. */
export type Sight = Pick<ServedModel, "readsImages" | "whyTextOnly">;

/** Decides what becomes of content that the model cannot read: `turnPieces` refuses it, and `resultPieces` leaves a note. */
export type Reader = (content: Content | null | undefined, path: Path, sight: Sight) => Piece[];

const TEXT_TYPES = new Set(["text", "input_text", "output_text", "refusal"]);

const partsOf = (content: Content | null | undefined): readonly Part[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

export const readsOnly = (sight: Sight): string =>
  `This model reads only text${sight.readsImages ? " and images" : ""}`;

export function unreadable(type: string, path: Path, sight: Sight): Error {
  if (sight.readsImages && isImageType(type)) {
    return invalid(path, "An image cannot be in the assistant's turn. Put it in a user's turn or a tool result.");
  }
  const advice = (isImageType(type) && sight.whyTextOnly) || "Send text instead.";
  return invalid(path, `${readsOnly(sight)}, and cannot take content of type ${quoted(type)}. ${advice}`);
}

function partText(part: Part, path: Path, sight: Sight): string {
  if (!TEXT_TYPES.has(part.type)) throw unreadable(part.type, path, sight);
  const text = part.text ?? part.refusal;
  if (typeof text !== "string") throw invalid([...path, "text"], "This field is required. Send a string.");
  return text;
}

function imageOf(part: Part, path: Path): Piece | undefined {
  const source = sourceOf(part);
  return source && { source, path: path.filter((step) => typeof step !== "symbol") };
}

/** One part of a user's or a system message. */
export function turnPiece(part: Part, path: Path, sight: Sight): Piece {
  if (!(sight.readsImages && isImageType(part.type))) return partText(part, path, sight);
  const image = imageOf(part, path);
  if (!image) throw invalid(path, sourceFault(part));
  return image;
}

/** An agent replays a tool result for ever, so refusing a part of one would end its conversation for good. */
export function resultPiece(part: Part, path: Path, sight: Sight): Piece {
  if (TEXT_TYPES.has(part.type)) return part.text ?? part.refusal ?? "";
  if (sight.readsImages && isImageType(part.type)) return imageOf(part, path) ?? imageNote(sourceFault(part));
  return `[Omitted: content of type ${quoted(part.type)}. ${readsOnly(sight)}.]`;
}

export const turnPieces: Reader = (content, path, sight) =>
  partsOf(content).map((part, index) => turnPiece(part, [...path, index], sight));

export const resultPieces: Reader = (content, path, sight) =>
  partsOf(content).map((part, index) => resultPiece(part, [...path, index], sight));

/** An assistant's content, where a thought is refused like any other part that is not text. */
export const plainText = (content: Content | undefined, path: Path, sight: Sight): string =>
  joinParts(partsOf(content).map((part, index) => partText(part, [...path, index], sight)));

/** An assistant's content, in which some clients replay its thought as a part. */
export function thoughtAndText(
  content: Content | undefined,
  path: Path,
  sight: Sight,
): { thought?: string; text: string } {
  const parts = partsOf(content);
  const texts = parts.map((part, index) => (part.type === "thinking" ? "" : partText(part, [...path, index], sight)));
  return { thought: joinParts(parts.map((part) => part.thinking ?? "")) || undefined, text: joinParts(texts) };
}

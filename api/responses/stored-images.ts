// The form in which a stored input item keeps its images.

import { type Content, type Part, resultPiece, type Sight } from "../common/content.ts";
import { agentText, type InputItem } from "./input.ts";

export const DETAILS = ["low", "high", "auto", "original"] as const;

/** The same object is in every response that continues the one that brought it. */
export interface StoredImage {
  readonly type: "input_image";
  readonly image_url: string;
  readonly detail: (typeof DETAILS)[number];
}

const stored = new WeakSet<object>();
export const isStoredImage = (value: unknown): value is StoredImage => stored.has(value as object);

/** A part that the model cannot read is kept as its note, and so takes no room. */
function storedPart(part: Part, sight: Sight): Part {
  if (sight.readsImages && isStoredImage(part)) return part;
  const piece = resultPiece(part, [], sight);
  if (typeof piece === "string") return { type: "text", text: piece };
  const detail = DETAILS.find((each) => each === part.detail) ?? "auto";
  const image = { type: "input_image", image_url: piece.source, detail };
  stored.add(image);
  return image;
}

export function withStoredParts(item: InputItem, sight: Sight): InputItem {
  const kept = (content: Content): Content =>
    typeof content === "string" ? content : content.map((part) => storedPart(part, sight));
  if (item.type === "agent_message") {
    return { ...item, content: item.content.map((part) => ({ type: "text", text: agentText([part], sight) })) };
  }
  if ("role" in item) return { ...item, content: kept(item.content) };
  return "output" in item && item.output ? { ...item, output: kept(item.output) } : item;
}

export function imagesIn(item: InputItem): StoredImage[] {
  const content = "role" in item ? item.content : "output" in item ? item.output : undefined;
  return Array.isArray(content) ? content.filter(isStoredImage) : [];
}

// Gives a template images as parts of a message where it shows those, and writes them in place where it does not.

import { concat, join, type Text, toSpans, trusted } from "../jinja/text.ts";
import type { ImageMarks, Marked } from "./image-marks.ts";
import type { TemplateMessage } from "./turns.ts";

export type Roles = ReadonlySet<TemplateMessage["role"]>;
type Render = (turns: readonly TemplateMessage[]) => Text;

const isImage = (part: Marked): part is number => typeof part === "number";

/**
 * Renders turns into a text with a mark for each image. `roles` are those whose parts the template shows. An image in
 * another tool result stays in place: a user's turn after it would make templates drop the thoughts before it.
 */
export function renderImages(all: readonly TemplateMessage[], marks: ImageMarks, roles: Roles, render: Render): Text {
  const turns = roles.has("system") ? all : outOfInstructions(all, marks);
  const listed = turns.map((turn): TemplateMessage => {
    const parts = roles.has(turn.role) && !turn.customRole ? marks.split(turn.text) : [];
    return parts.some(isImage) ? { ...turn, list: parts } : turn;
  });
  const images = listed.flatMap(({ list = [] }) => list.filter(isImage));
  const inPlace = (rendering: Text): Text => {
    const { before = "", after = "" } = marks.syntax;
    const framed = (index: number): Text[] => [trusted(before), marks.mark(index), trusted(after)];
    return concat(marks.split(rendering).flatMap((part) => (isImage(part) ? framed(part) : [part])));
  };
  return (images.length > 0 && atPlaceholders(inPlace(render(listed)), images, marks)) || inPlace(render(turns));
}

/** Gives nothing unless the template wrote one placeholder for each, since a stray one would shift the others. */
function atPlaceholders(rendering: Text, images: readonly number[], marks: ImageMarks): Text | undefined {
  let count = 0;
  const pieces = toSpans(rendering).flatMap((span): Text[] => {
    if (!span.trusted) return [span.text];
    const [first = "", ...rest] = span.text.split(marks.syntax.placeholder);
    return [trusted(first), ...rest.flatMap((text) => [marks.mark(images[count++] ?? 0), trusted(text)])];
  });
  return count === images.length ? concat(pieces) : undefined;
}

/** Moves the images of instructions to the start of the user's turn that follows, or else to a turn of their own. */
function outOfInstructions(turns: readonly TemplateMessage[], marks: ImageMarks): TemplateMessage[] {
  const result: TemplateMessage[] = [];
  let moved = "";
  for (const turn of turns) {
    if (turn.role === "system" || turn.role === "developer") {
      const parts = marks.split(turn.text);
      moved += parts.map((part) => (isImage(part) ? marks.mark(part) : "")).join("");
      const texts = parts.filter((part): part is Text => !isImage(part));
      result.push({ ...turn, text: join(texts, "\n") });
      continue;
    }
    if (moved === "") result.push(turn);
    else if (turn.role === "user" && !turn.customRole) result.push({ ...turn, text: concat([moved, turn.text]) });
    else result.push({ role: "user", text: moved }, turn);
    moved = "";
  }
  return moved === "" ? result : [...result, { role: "user", text: moved }];
}

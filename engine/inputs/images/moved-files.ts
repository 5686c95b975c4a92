// Moves images' files to a worker and back, without copying them.

import type { ChatRequest, ImagePart } from "../../chat/request.ts";
import type { PromptImage } from "../../protocol/image.ts";
import { imagesOf } from "../media/image-limit.ts";

/** Files cross as DataViews, since Deno visits each index of a typed array in a message: 0.3 s for every megabyte. */
type View = new (buffer: ArrayBufferLike, offset: number, bytes: number) => ArrayBufferView;

const viewOf = (file: ArrayBufferView, View: View): ArrayBufferView =>
  new View(file.buffer, file.byteOffset, file.byteLength);

const messagesIn = ([first]: readonly unknown[]): ChatRequest["messages"] =>
  (first as Partial<ChatRequest>).messages ?? [];

const imagesIn = (result: unknown): readonly PromptImage[] => (result as { images?: PromptImage[] }).images ?? [];

export const filesInInputs = (inputs: readonly unknown[]): ArrayBufferView[] =>
  messagesIn(inputs)
    .flatMap(imagesOf)
    .flatMap(({ source }) => (typeof source === "string" ? [] : [source]));

export const filesInResult = (result: unknown): ArrayBufferView[] =>
  imagesIn(result).flatMap(({ file }) => (file ? [file] : []));

/** A buffer that holds more than its file is not ours to give away, and is copied. */
export function buffersToMove(files: readonly ArrayBufferView[]): ArrayBuffer[] {
  const buffers = files.filter((file) => file.byteLength === file.buffer.byteLength).map(({ buffer }) => buffer);
  return [...new Set(buffers.filter((buffer) => buffer instanceof ArrayBuffer))];
}

export function inputsWith(View: View, inputs: readonly unknown[]): readonly unknown[] {
  if (filesInInputs(inputs).length === 0) return inputs;
  const viewed = (part: string | ImagePart): unknown =>
    typeof part === "string" || typeof part.source === "string" ? part : { ...part, source: viewOf(part.source, View) };
  const messages = messagesIn(inputs).map((message) =>
    "parts" in message ? { ...message, parts: message.parts?.map(viewed) } : message,
  );
  return inputs.with(0, { ...(inputs[0] as ChatRequest), messages });
}

export function resultWith(View: View, result: unknown): unknown {
  const images = imagesIn(result).map(({ file, ...image }) => ({ ...image, file: file && viewOf(file, View) }));
  return images.length === 0 ? result : { ...(result as object), images };
}

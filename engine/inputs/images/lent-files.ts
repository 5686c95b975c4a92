// Spares images' files the way back from a worker. Those in shared memory are not copied on the way there either.

import type { ChatRequest, ImagePart } from "../../chat/request.ts";
import type { PromptImage } from "../../protocol/image.ts";
import { imagesOf } from "../media/image-limit.ts";

type Files = readonly ImagePart["source"][];
/** A task's result, in which each image has `File` for its file. */
type Result<File> = { readonly images?: readonly (Omit<PromptImage, "file"> & { readonly file: File })[] };

/** The files among a task's inputs, in an order that is the same on both threads. */
export function filesIn([first]: readonly unknown[]): Files {
  const { messages = [] } = first as Partial<ChatRequest>;
  return messages.flatMap(imagesOf).map(({ source }) => source);
}

function changeFiles<From, To>(result: unknown, change: (file: From) => To): unknown {
  const { images } = result as Result<From>;
  if (!images) return result;
  return { ...(result as object), images: images.map((image) => ({ ...image, file: change(image.file) })) };
}

export const withoutFiles = (result: unknown, files: Files): unknown =>
  changeFiles(result, (file: Uint8Array) => files.indexOf(file));

export const withFiles = (result: unknown, files: Files): unknown =>
  changeFiles(result, (index: number) => files[index]);

// Turns a request whose images are URLs into one that holds their files.

import type { ChatRequest, ImagePart, Message } from "../../chat/request.ts";
import { Refusal } from "../../refusal.ts";
import type { Caller } from "../caller.ts";
import { contentOf, imageNote, type Piece } from "./content.ts";
import { isInline } from "./data-url.ts";
import { imagesOf, imagesOverLimit } from "./image-limit.ts";
import { ImageLoader } from "./image-loader.ts";
import { type Network, systemNetwork } from "./network.ts";
import { type MediaRules, Unavailable } from "./rules.ts";

/** An image that cannot be had is a Refusal, and in a tool result a note. */
export type ImageReader = (request: ChatRequest, caller: Caller) => Promise<ChatRequest>;

function replaced(message: Message, pieces: ReadonlyMap<Piece, Piece>): Message {
  if (message.role === "assistant" || !message.parts) return message;
  const { parts, ...rest } = message;
  return { ...rest, ...contentOf(parts.map((part) => pieces.get(part) ?? part)) };
}

async function pieceFor(image: ImagePart, source: string, role: Message["role"], loader: ImageLoader): Promise<Piece> {
  try {
    return { ...image, source: await loader.load(source) };
  } catch (error) {
    if (!(error instanceof Unavailable)) throw error;
    if (role === "tool") return imageNote(error.message);
    throw new Refusal(error.message, image.path);
  }
}

export function createImageReader(rules: MediaRules, network: Network = systemNetwork): ImageReader {
  return async (request, caller) => {
    const images = request.messages.flatMap((message) =>
      imagesOf(message).map((image) => ({ image, role: message.role })),
    );
    if (images.length === 0) return request;
    if (request.processorArguments && !rules.takesProcessorArguments) {
      throw new Refusal("The server has --no-trust-request-mm-kwargs. Leave this unset.", ["processorArguments"]);
    }
    const overLimit = imageNote(`A prompt holds at most ${rules.imageLimit}, and the newest are kept.`);
    const pieces = new Map<Piece, Piece>(
      imagesOverLimit(request.messages, rules.imageLimit).map((image) => [image, overLimit]),
    );
    const loader = new ImageLoader(rules, network, caller);
    try {
      const remote: (() => Promise<unknown>)[] = [];
      for (const { image, role } of images) {
        const { source } = image;
        if (pieces.has(image) || typeof source !== "string") continue;
        const read = async (): Promise<unknown> => pieces.set(image, await pieceFor(image, source, role, loader));
        if (isInline(source)) await read();
        else remote.push(read);
      }
      await Promise.all(remote.map((read) => read()));
    } finally {
      loader.close();
    }
    caller.signal.throwIfAborted();
    return { ...request, messages: request.messages.map((message) => replaced(message, pieces)) };
  };
}

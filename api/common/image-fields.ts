// Finds the image in a content part, however a client spells it, and reads the fields that say how to process it.

import * as z from "zod";
import { isObject, type JsonObject } from "../../common/json.ts";
import type { ChatRequest, Message } from "../../engine/chat/request.ts";
import { imagesOf } from "../../engine/inputs/media/image-limit.ts";
import { invalid } from "../http/api-error.ts";

const any = (description: string): z.ZodOptional<z.ZodUnknown> => z.unknown().meta({ description }).optional();

/** Unchecked until they are read, since no shape of an image may get a tool result refused. */
export const imageFields = {
  image_url: any("An image's data:, http(s): or file: URL, alone or as `url` in an object."),
  source: any("Anthropic's source of an image, of type base64 or url."),
  image: any("As Transformers and the AI SDK give an image's URL."),
  url: any("As Transformers gives an image's URL."),
  data: any("As MCP gives an image's base64."),
  detail: any("A hint, with no effect."),
  file_id: any("Refused: the server stores no files."),
};
export type ImageFields = { readonly [Key in keyof typeof imageFields]?: unknown };

export const isImageType = (type: string): boolean => ["image_url", "input_image", "image"].includes(type);

const member = (value: unknown, key: string): unknown => (isObject(value) ? value[key] : undefined);
const isText = (value: unknown): value is string => typeof value === "string" && value !== "";

/** The image's URL or base64. */
export function sourceOf({ image_url: address, source, image, url, data }: ImageFields): string | undefined {
  const base64 = [member(source, "data"), data].find(isText);
  return (
    [address, member(address, "url"), member(source, "url"), image, url].find(isText) ??
    (base64 && `data:;base64,${base64}`)
  );
}

/** Why a part has no source. */
export function sourceFault(part: ImageFields): string {
  const advice = "Send the image itself, as base64 or a URL.";
  const isStored = [part, part.source, part.image_url].some((holder) => member(holder, "file_id"));
  return isStored
    ? `This server stores no files, so it cannot take a file_id. ${advice}`
    : `This part has no image. ${advice}`;
}

/** Unchecked in a request with no image, to which they mean nothing. */
export const mediaFields = {
  mm_processor_kwargs: any("An object to lay over the settings of the model's image processor."),
  media_io_kwargs: any("Refused when it has settings for images."),
};

export function processorArgumentsOf(
  { mm_processor_kwargs: settings, media_io_kwargs: io }: { mm_processor_kwargs?: unknown; media_io_kwargs?: unknown },
  messages: readonly Message[],
): Pick<ChatRequest, "processorArguments"> {
  if (messages.every((message) => imagesOf(message).length === 0)) return {};
  if (Object.keys(member(io, "image") ?? {}).length > 0) {
    throw invalid(["media_io_kwargs", "image"], "This field is not supported. Transparency is always put on white.");
  }
  if (settings != null && !isObject(settings)) throw invalid(["mm_processor_kwargs"], "Expected an object.");
  return Object.keys(settings ?? {}).length > 0 ? { processorArguments: settings as JsonObject } : {};
}

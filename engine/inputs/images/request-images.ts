// A request's images as they are checked and laid out. A bad one is a Refusal, and in a tool result a note.

import type { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import type { PictureHeader } from "../../../ffi/picture.ts";
import type { ImageSyntax } from "../../chat/renderer/image-marks.ts";
import type { ChatRequest, ImagePart } from "../../chat/request.ts";
import { Refusal } from "../../refusal.ts";
import { contentOf, imageNote, type Piece } from "../media/content.ts";
import { imagesOf } from "../media/image-limit.ts";
import { BadImage, checkWhole, readHeader } from "./image-file.ts";
import type { KnownFiles } from "./known-files.ts";
import type { Layout, Processor } from "./processor.ts";
import { type ImageProcessor, layOut, PROCESSORS, withSettings } from "./settings.ts";

export interface ReadImage {
  readonly file: Uint8Array;
  readonly header: PictureHeader;
  readonly digest: Buffer;
}

export class RequestImages {
  readonly processor: Processor;
  private readonly vision: ImageProcessor;
  private readonly read = new Map<ImagePart, ReadImage>();
  private readonly notes = new Map<Piece, string>();

  /** Reads headers, and decodes nothing. */
  constructor(
    private readonly sent: ChatRequest,
    vision: ImageProcessor,
    private readonly checkpoint: () => void,
  ) {
    this.processor = PROCESSORS[vision.processor];
    this.vision = withSettings(vision, sent.processorArguments, (fault) => {
      throw new Refusal(fault, ["processorArguments"]);
    });
    this.each((part) => {
      const file = part.source;
      if (typeof file === "string") throw new Error("An image reached an input worker before it was read.");
      this.read.set(part, { file, header: readHeader(file), digest: createHash("sha256").update(file).digest() });
      const most = vision.largestTile ?? Number.POSITIVE_INFINITY;
      const tile = this.layout(this.image(part)).find((piece) => typeof piece !== "string" && piece.length > most);
      if (!tile) return;
      throw new BadImage(
        `The image takes ${tile.length} tokens at once, and this server has memory for ${most}. ` +
          "Send a smaller one, or lower the image processor's size with --mm-processor-kwargs.",
      );
    });
  }

  get syntax(): ImageSyntax {
    return this.processor.syntax;
  }

  /** The request, with notes for the images that are so far known to be bad. */
  get request(): ChatRequest {
    const messages = this.sent.messages.map((message) => {
      if (message.role !== "tool" || !message.parts) return message;
      const { parts, ...rest } = message;
      return { ...rest, ...contentOf(parts.map((part) => this.notes.get(part) ?? part)) };
    });
    return { ...this.sent, messages };
  }

  image(part: ImagePart): ReadImage {
    const image = this.read.get(part);
    if (!image) throw new Error("The prompt has an image that the request has not.");
    return image;
  }

  layout({ header }: ReadImage): Layout {
    return layOut(this.vision, [header.width, header.height]);
  }

  /** Decodes each file that is not yet known. Says whether `request` is still as it was. */
  check(known: KnownFiles): boolean {
    const notes = this.notes.size;
    this.each((part) => {
      const { file, header, digest } = this.image(part);
      if (known.has(digest)) return;
      checkWhole(file, header);
      known.add(digest);
    });
    return this.notes.size === notes;
  }

  private each(work: (part: ImagePart) => void): void {
    for (const message of this.sent.messages) {
      for (const part of imagesOf(message).filter((each) => !this.notes.has(each))) {
        this.checkpoint();
        try {
          work(part);
        } catch (error) {
          if (!(error instanceof BadImage)) throw error;
          if (message.role !== "tool") throw new Refusal(error.message, part.path);
          this.notes.set(part, imageNote(error.message));
        }
      }
    }
  }
}

// Carries a request's images through adapting and rendering, as marks in its text that no request can guess.

import { Refusal } from "../../refusal.ts";
import type { Span } from "../../tokenizer/vocabulary.ts";
import { concat, type Text, toSpans, trusted } from "../jinja/text.ts";
import type { ImagePart, Message } from "../request.ts";

/** How a model's templates write an image. Its processor replaces the placeholder, and leaves what is around it. */
export interface ImageSyntax {
  readonly before?: string;
  readonly placeholder: string;
  readonly after?: string;
}

/** One with an `image` is that image's placeholder. */
export type PromptSpan = Span & { readonly image?: ImagePart };

/** An image, by its index among the request's. */
export type Marked = Text | number;

export class ImageMarks {
  /** With a mark in the text for each image. */
  readonly messages: readonly Message[];
  readonly #images: ImagePart[] = [];
  readonly #prefix = crypto.randomUUID();
  readonly #pattern = new RegExp(`${this.#prefix}-(\\d+)-`);

  constructor(
    messages: readonly Message[],
    readonly syntax: ImageSyntax,
  ) {
    const written = (part: string | ImagePart): string =>
      typeof part === "string" ? part : this.mark(this.#images.push(part) - 1);
    this.messages = messages.map((message) => {
      if (message.role === "assistant" || !message.parts) return message;
      const { parts, ...rest } = message;
      return { ...rest, text: parts.map(written).join("") };
    });
  }

  mark(index: number): string {
    return `${this.#prefix}-${index}-`;
  }

  /** Its texts and images in order. No text is empty or beside another. */
  split(text: Text): Marked[] {
    const parts: (Text[] | number)[] = [];
    for (const span of toSpans(text)) {
      for (const [index, piece] of span.text.split(this.#pattern).entries()) {
        const [last, run] = [parts.at(-1), span.trusted ? trusted(piece) : piece];
        if (index % 2 === 1) parts.push(Number(piece));
        else if (piece !== "" && Array.isArray(last)) last.push(run);
        else if (piece !== "") parts.push([run]);
      }
    }
    return parts.map((part) => (Array.isArray(part) ? concat(part) : part));
  }

  /** Refuses a rendering that has lost an image. */
  spans(rendering: Text): PromptSpan[] {
    const parts = this.split(rendering);
    const shown = new Set(parts);
    const lost = this.#images.find((_, index) => !shown.has(index));
    if (lost) throw new Refusal("The chat template does not show this image. Put it in a user's turn.", lost.path);
    return parts.flatMap((part): PromptSpan[] =>
      typeof part === "number"
        ? [{ text: this.syntax.placeholder, trusted: true, image: this.#images[part] }]
        : toSpans(part),
    );
  }
}

// Tokenises a prompt that has images, and records where each tile's tokens fall.

import type { PromptSpan } from "../../chat/renderer/image-marks.ts";
import type { PromptImage, Tile } from "../../protocol/image.ts";
import { Refusal } from "../../refusal.ts";
import type { Span, Vocabulary } from "../../tokenizer/vocabulary.ts";
import { PromptTooLong } from "../prompt-too-long.ts";
import type { Processor } from "./processor.ts";
import type { RequestImages } from "./request-images.ts";

/** A file of 70 bytes can stand for 16,384 tokens, so counting stops here. */
const MOST_TOKENS = 2 ** 21;

export class ImagePrompt {
  /** Filled as `tokens` is read. */
  readonly placed: PromptImage[] = [];

  constructor(
    private readonly images: RequestImages,
    private readonly vocabulary: Vocabulary,
    private readonly encode: (spans: readonly Span[]) => Iterable<number[]>,
  ) {}

  /** Text is cut only at tiles, so what a processor writes around an image merges with its neighbours. */
  *tokens(spans: readonly PromptSpan[], contextLength?: number): Generator<number[]> {
    let [start, text] = [0, [] as Span[]];
    for (const span of spans) {
      if (!span.image) {
        text.push(span);
        continue;
      }
      const image = this.images.image(span.image);
      const tiles: Tile[] = [];
      this.placed.push({ digest: image.digest.toString("hex"), file: image.file, tiles });
      for (const piece of this.images.layout(image)) {
        if (typeof piece === "string") {
          text.push({ text: piece, trusted: true });
          continue;
        }
        for (const part of this.encode(text)) {
          start += part.length;
          yield part;
        }
        if (start > Math.max(MOST_TOKENS, contextLength ?? 0)) throw tooLong(start, contextLength);
        tiles.push({ ...piece, start });
        [start, text] = [start + piece.length, []];
        yield tileTokens(piece, this.images.processor, this.vocabulary);
      }
    }
    yield* this.encode(text);
  }
}

function tooLong(tokens: number, contextLength: number | undefined): Refusal {
  if (contextLength !== undefined) return new PromptTooLong(tokens, contextLength, true);
  return new Refusal(`A prompt with images is counted up to ${MOST_TOKENS} tokens. Send fewer images.`, ["messages"]);
}

/** The model is never fed these, so a vocabulary may lack them, as some of Gemma 3's GGUF files do. */
function tileTokens({ length, columns }: Omit<Tile, "start">, processor: Processor, vocabulary: Vocabulary): number[] {
  const token = vocabulary.marker(processor.token) ?? vocabulary.marker(processor.syntax.placeholder) ?? 0;
  const tokens = new Array<number>(length).fill(token);
  const rowBreak = vocabulary.marker(processor.rowBreak ?? "");
  if (rowBreak !== undefined) for (let at = columns; at < length; at += columns + 1) tokens[at] = rowBreak;
  return tokens;
}

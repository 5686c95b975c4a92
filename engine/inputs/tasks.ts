// The tasks that an input worker can run.

import type { Pooling } from "../../models/metadata/pooling.ts";
import type { ChatFormat, PreparedChat } from "../chat/chat-format.ts";
import type { ChatRequest, Truncation } from "../chat/request.ts";
import type { PromptImage } from "../protocol/image.ts";
import { Refusal } from "../refusal.ts";
import { detokenize } from "../tokenizer/detokenize.ts";
import type { Span, Vocabulary } from "../tokenizer/vocabulary.ts";
import { bannedPhrases } from "./banned-phrases.ts";
import { checkTokens } from "./check-tokens.ts";
import { gapPrompt } from "./fill-in-middle.ts";
import { ImagePrompt } from "./images/image-prompt.ts";
import { KnownFiles } from "./images/known-files.ts";
import { RequestImages } from "./images/request-images.ts";
import type { ImageProcessor } from "./images/settings.ts";
import { imagesOf } from "./media/image-limit.ts";
import { InputWriter } from "./pooling/input-writer.ts";
import { createPoolingTasks, type PoolingTasks } from "./pooling/tasks.ts";
import { PromptTooLong } from "./prompt-too-long.ts";
import { encodeInSlices } from "./sliced-encoding.ts";
import { checkUncut, truncated } from "./truncation.ts";

export type TokenizedChat = Omit<PreparedChat, "prompt"> & {
  readonly prompt: Int32Array;
  /** Set if the prompt has any, and ready for a job: each has its `file`, which the request may have no more. */
  readonly images?: readonly PromptImage[];
  /** On request. An image is its placeholder. */
  readonly text?: string;
};

export interface TaskOptions {
  /** Called between the pieces of long work. It throws to stop that work. */
  readonly checkpoint?: () => void;
  /** Absent if the model reads only text. */
  readonly vision?: ImageProcessor;
  readonly knownFiles?: KnownFiles;
}

/** Any number of tokens, in the parts in which they were made. */
export interface TokenRuns {
  /** Text that takes a token for each byte has small ids, so the narrower type halves the worst case. */
  readonly runs: readonly (Int32Array | Uint16Array)[];
  readonly length: number;
}

/** What a completion does to each of its text prompts. */
export interface RawShape {
  /** The text after the gap that the model is to fill. */
  readonly suffix?: string;
  readonly truncation?: Truncation;
}

/** The work that can take long enough to stall streams. Arguments and results are plain data. */
export interface InputTasks extends PoolingTasks {
  prepareChat(request: ChatRequest, contextLength: number, withText?: boolean): TokenizedChat;
  /** These three count for clients, so they have no limit on length. */
  tokenizeChat(request: ChatRequest): TokenRuns;
  tokenizeText(text: string, addStart: boolean, shape?: RawShape): TokenRuns;
  /** The tokens that a pooling model would read. */
  tokenizeInput(pooling: Pooling, text: string, framed: boolean): TokenRuns;
  /** Raw prompts, in which markers are parsed. */
  tokenizeTexts(texts: readonly string[], addStart: boolean, contextLength: number, shape?: RawShape): Int32Array[];
  detokenize(tokens: readonly number[]): string;
  /** The runs of tokens that spell each word, at the start of a text and after a space. */
  bannedPhrases(words: readonly string[]): number[][];
  /** Undefined if the model has no thoughts. */
  rawThinking(tokens: number): ReturnType<ChatFormat["rawThinking"]>;
  /** The grammar for a completion, which has no thought and no calls around its answer. */
  rawGrammar(format: NonNullable<ChatRequest["format"]>): ReturnType<ChatFormat["rawGrammar"]>;
}

/** Tokenising this much takes a fraction of a second, so up to here a refusal gives the exact count. */
const ALWAYS_COUNTED_CHARACTERS = 500_000;
/** No prose or code averages this many, so a shorter prompt is near its limit, and gets the exact count too. */
const PLAUSIBLE_CHARACTERS_PER_TOKEN = 8;
/** A token can stand for a hundred bytes, so a body of ids can stand for gigabytes. */
const MOST_TEXT_BYTES = 64 * 1024 * 1024;

const packed = (tokens: readonly number[]): Int32Array | Uint16Array =>
  tokens.every((token) => token < 2 ** 16) ? new Uint16Array(tokens) : new Int32Array(tokens);

function runsOf(...sources: Iterable<readonly number[]>[]): TokenRuns {
  const runs = sources.flatMap((parts) => Array.from(parts, packed));
  return { runs, length: runs.reduce((sum, run) => sum + run.length, 0) };
}

export function createInputTasks(whole: Vocabulary, format: ChatFormat, options: TaskOptions = {}): InputTasks {
  const { checkpoint = (): void => {}, vision, knownFiles = new KnownFiles() } = options;

  function* encode(spans: readonly Span[]): Generator<number[]> {
    for (const part of encodeInSlices(whole, spans)) {
      checkpoint();
      yield part;
    }
  }

  function* startingWith(start: number | undefined, parts: Iterable<readonly number[]>): Generator<readonly number[]> {
    let due = start;
    for (const part of parts) {
      if (due !== undefined && part[0] !== due) yield [due];
      due = undefined;
      yield part;
    }
  }

  function encodeRaw(text: string, addStart: boolean, shape: RawShape = {}): Iterable<readonly number[]> {
    const { suffix, truncation } = shape;
    const start = addStart && whole.addsBos ? whole.bos : undefined;
    const parts = encode(suffix === undefined ? [{ text, trusted: true }] : gapPrompt(whole, text, suffix));
    // vLLM leaves this case to Transformers, which cuts the text and then adds its start token.
    if (start !== undefined && truncation && !truncation.side) {
      return startingWith(start, truncated(parts, { tokens: truncation.tokens - 1 }));
    }
    return truncated(startingWith(start, parts), truncation);
  }

  /** Tokenises a huge prompt only as far as it takes to be sure that it cannot fit. */
  function fitting(parts: Iterable<readonly number[]>, characters: number, contextLength: number): Int32Array {
    const tokens: number[] = [];
    for (const part of parts) {
      for (const token of part) tokens.push(token);
      if (
        tokens.length <= contextLength ||
        characters <= Math.max(ALWAYS_COUNTED_CHARACTERS, PLAUSIBLE_CHARACTERS_PER_TOKEN * contextLength)
      )
        continue;
      throw new PromptTooLong(tokens.length, contextLength, true);
    }
    return Int32Array.from(tokens);
  }

  function imagesIn(request: ChatRequest): RequestImages | undefined {
    const [first] = request.messages.flatMap(imagesOf);
    if (first && !vision) throw new Refusal("This model reads only text. Send text instead.", first.path);
    return first && vision && new RequestImages(request, vision, checkpoint);
  }

  function prepareChat(
    request: ChatRequest,
    contextLength: number,
    withText: boolean,
    images?: RequestImages,
  ): TokenizedChat {
    const prepared = format.prepare(images?.request ?? request, images?.syntax);
    const characters = prepared.prompt.reduce((sum, span) => sum + span.text.length, 0);
    const { truncation } = request;
    const text = withText ? prepared.prompt.map((span) => span.text).join("") : undefined;
    if (!images) {
      const prompt = fitting(truncated(encode(prepared.prompt), truncation), characters, contextLength);
      if (text === undefined) return { ...prepared, prompt };
      return {
        ...prepared,
        prompt,
        text: prompt.length === truncation?.tokens ? detokenize(whole, [...prompt]) : text,
      };
    }
    const laidOut = new ImagePrompt(images, whole, encode);
    const prompt = fitting(laidOut.tokens(prepared.prompt, contextLength), characters, contextLength);
    if (prompt.length > contextLength) throw new PromptTooLong(prompt.length, contextLength, false);
    checkUncut(prompt.length, truncation);
    if (!images.check(knownFiles)) return prepareChat(request, contextLength, withText, images);
    return {
      ...prepared,
      prompt,
      ...(withText && { text }),
      ...(laidOut.placed.length > 0 && { images: laidOut.placed }),
    };
  }

  const sliced: Vocabulary = Object.create(whole, { encode: { value: (spans: Span[]) => [...encode(spans)].flat() } });
  return {
    ...createPoolingTasks(sliced),
    prepareChat: (request, contextLength, withText = false) =>
      prepareChat(request, contextLength, withText, imagesIn(request)),
    tokenizeChat(request) {
      const images = imagesIn(request);
      if (!images) return runsOf(truncated(encode(format.render(request)), request.truncation));
      images.check(knownFiles);
      const tokens = runsOf(
        new ImagePrompt(images, whole, encode).tokens(format.render(images.request, images.syntax)),
      );
      checkUncut(tokens.length, request.truncation);
      return tokens;
    },
    tokenizeText: (text, addStart, shape) => runsOf(encodeRaw(text, addStart, shape)),
    tokenizeInput(pooling, text, framed) {
      const { opening, closing } = new InputWriter(
        whole,
        { pooling, contextLength: Number.POSITIVE_INFINITY },
        { framed },
      );
      return runsOf([opening], encode([{ text, trusted: false }]), [closing]);
    },
    tokenizeTexts: (texts, addStart, contextLength, shape) =>
      texts.map((text) => {
        const tokens = fitting(
          encodeRaw(text, addStart, shape),
          text.length + (shape?.suffix?.length ?? 0),
          contextLength,
        );
        if (tokens.length > contextLength) throw new PromptTooLong(tokens.length, contextLength, false);
        return tokens;
      }),
    detokenize(tokens) {
      checkTokens(tokens, whole.size, ["tokens"]);
      if (tokens.reduce((sum, token) => sum + whole.bytes(token).length, 0) > MOST_TEXT_BYTES) {
        throw new Refusal(`These tokens stand for over ${MOST_TEXT_BYTES / 2 ** 20} MiB of text. Send fewer.`, [
          "tokens",
        ]);
      }
      return detokenize(whole, tokens);
    },
    bannedPhrases: (words) => bannedPhrases(sliced, words),
    rawThinking: (tokens) => format.rawThinking(tokens),
    rawGrammar: (answer) => format.rawGrammar(answer),
  };
}

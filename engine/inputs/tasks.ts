// The tasks that an input worker can run.

import type { ChatFormat, PreparedChat } from "../chat/chat-format.ts";
import type { ChatRequest } from "../chat/request.ts";
import { detokenize } from "../tokenizer/detokenize.ts";
import type { Span, Vocabulary } from "../tokenizer/vocabulary.ts";
import { checkTokens } from "./check-tokens.ts";
import { createPoolingTasks, type PoolingTasks } from "./pooling/tasks.ts";
import { PromptTooLong } from "./prompt-too-long.ts";

export type TokenizedChat = Omit<PreparedChat, "prompt"> & { readonly prompt: readonly number[] };

/** The work that can take long enough to stall streams. Arguments and results are plain data. */
export interface InputTasks extends PoolingTasks {
  prepareChat(request: ChatRequest, contextLength: number): TokenizedChat;
  /** Counts for clients, so it has no limit on length. */
  tokenizeChat(request: ChatRequest): number[];
  /** Raw prompts, in which markers are parsed. */
  tokenizeTexts(texts: readonly string[], addStart: boolean, contextLength: number): number[][];
  detokenize(tokens: readonly number[]): string;
  /** The grammar for a completion, which has no thought and no calls around its answer. */
  rawGrammar(format: NonNullable<ChatRequest["format"]>): ReturnType<ChatFormat["rawGrammar"]>;
}

/** Tokenising this much takes a fraction of a second, so up to here a refusal gives the exact count. */
const ALWAYS_COUNTED_CHARACTERS = 500_000;
const SLICE_CHARACTERS = 16_384;
/** Far more than the tokens that cutting a text in two can add. */
const SLICE_ERROR_TOKENS = 32;
/** No prose or code averages this many, so a shorter prompt may well fit and is tokenised only once. */
const PLAUSIBLE_CHARACTERS_PER_TOKEN = 8;

/** Tokenises a huge prompt only as far as it takes to be sure that it cannot fit. */
function refuseIfFarTooLong(vocabulary: Vocabulary, spans: readonly Span[], contextLength: number): void {
  const characters = spans.reduce((sum, span) => sum + span.text.length, 0);
  if (characters <= Math.max(contextLength * PLAUSIBLE_CHARACTERS_PER_TOKEN, ALWAYS_COUNTED_CHARACTERS)) return;
  let tokens = 0;
  let slice: Span[] = [];
  let room = SLICE_CHARACTERS;
  for (const { text, trusted } of spans) {
    for (let start = 0; start < text.length; ) {
      const part = text.slice(start, start + room);
      slice.push({ text: part, trusted });
      start += part.length;
      room -= part.length;
      if (room > 0) continue;
      tokens += vocabulary.encode(slice).length - SLICE_ERROR_TOKENS;
      if (tokens > contextLength) throw new PromptTooLong(tokens, contextLength, true);
      slice = [];
      room = SLICE_CHARACTERS;
    }
  }
}

export function createInputTasks(vocabulary: Vocabulary, format: ChatFormat): InputTasks {
  const encode = (spans: readonly Span[], contextLength: number): number[] => {
    refuseIfFarTooLong(vocabulary, spans, contextLength);
    return vocabulary.encode(spans);
  };
  return {
    ...createPoolingTasks(vocabulary),
    prepareChat(request, contextLength) {
      const prepared = format.prepare(request);
      return { ...prepared, prompt: encode(prepared.prompt, contextLength) };
    },
    tokenizeChat: (request) => vocabulary.encode(format.render(request)),
    tokenizeTexts: (texts, addStart, contextLength) =>
      texts.map((text) => {
        const tokens = encode([{ text, trusted: true }], contextLength);
        const { bos, addsBos } = vocabulary;
        return addStart && addsBos && bos !== undefined && tokens[0] !== bos ? [bos, ...tokens] : tokens;
      }),
    detokenize(tokens) {
      checkTokens(tokens, vocabulary.size, ["tokens"]);
      return detokenize(vocabulary, tokens);
    },
    rawGrammar: (answer) => format.rawGrammar(answer),
  };
}

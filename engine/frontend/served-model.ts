// What the API sees of a served model, and its assembly from input workers and an engine client.

import type { ModelFile } from "../../models/metadata/model-file.ts";
import { type ChatOptions, createChatFormat } from "../chat/chat-format.ts";
import type { ChatRequest } from "../chat/request.ts";
import type { EngineClient } from "../client/engine-client.ts";
import { type InputProcessor, InputWorkers } from "../inputs/input-workers.ts";
import { RequestMetrics } from "../metrics/request-metrics.ts";
import type { GgufVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import { createTextGenerator, type TextGenerator } from "./text-generator.ts";
import type { TextPooler } from "./text-pooler.ts";

export interface AsyncTokenizer {
  /** Parses markers, as in a raw prompt. */
  encode(text: string, addStart: boolean, signal: AbortSignal): Promise<readonly number[]>;
  encodeChat(request: ChatRequest, signal: AbortSignal): Promise<readonly number[]>;
  decode(tokens: readonly number[], signal: AbortSignal): Promise<string>;
  bytes(token: number): Uint8Array;
}

/** A served model: all that a dialect sees of the engine. It has only the abilities that its weights give it. */
export interface ServedModel {
  /** The names that requests may use. */
  readonly names: readonly string[];
  readonly family: string;
  readonly contextLength: number;
  readonly healthy: boolean;
  readonly stats: EngineClient["stats"];
  readonly metrics: RequestMetrics;
  readonly tokenizer: AsyncTokenizer;
  readonly generator?: TextGenerator;
  readonly pooler?: TextPooler;
  close(): Promise<void>;
}

export interface ServedModelOptions {
  readonly names: readonly string[];
  readonly file: ModelFile;
  readonly chatTemplate: string | undefined;
  readonly vocabulary: GgufVocabulary;
  readonly client: EngineClient;
  readonly chat: Omit<ChatOptions, "template" | "vocabulary" | "checkGrammar">;
  /** By default, worker threads. */
  readonly processor?: InputProcessor;
}

/** Owns the engine client: closing the model closes it. */
export function createServedModel(options: ServedModelOptions): ServedModel {
  const { names, file, vocabulary, client } = options;
  const chat = { ...options.chat, template: options.chatTemplate };
  // Made here as well as in the workers, so that a broken template or parser name stops the start-up.
  const { family } = createChatFormat({ ...chat, vocabulary, checkGrammar: (lark) => vocabulary.checkGrammar(lark) });
  const processor = options.processor ?? new InputWorkers({ vocabulary: vocabulary.shared, chat });
  const metrics = new RequestMetrics(client.contextLength);
  return {
    names,
    family,
    contextLength: client.contextLength,
    get healthy(): boolean {
      return client.healthy;
    },
    get stats(): EngineClient["stats"] {
      return client.stats;
    },
    metrics,
    tokenizer: {
      async encode(text, addStart, signal) {
        const [tokens = []] = await processor.run(
          "tokenizeTexts",
          [[text], addStart, Number.POSITIVE_INFINITY],
          signal,
        );
        return tokens;
      },
      encodeChat: (request, signal) => processor.run("tokenizeChat", [request], signal),
      decode: (tokens, signal) => processor.run("detokenize", [tokens], signal),
      bytes: (token) => vocabulary.bytes(token),
    },
    generator: createTextGenerator({ file, vocabulary, client, processor, metrics }),
    async close() {
      await Promise.all([processor.close(), client.close()]);
    },
  };
}

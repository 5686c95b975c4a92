import type { ModelFile } from "../../models/metadata/model-file.ts";
import { type ChatOptions, createChatFormat } from "../chat/chat-format.ts";
import type { ChatRequest } from "../chat/request.ts";
import type { Runner } from "../client/engine-client.ts";
import { type Preparer, PromptPool } from "../inputs/input-workers.ts";
import { Meter } from "../metrics/request-metrics.ts";
import type { GgufVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import { createGenerator, type TextGenerator } from "./text-generator.ts";
import type { Pooler } from "./text-pooler.ts";

export interface Tokenizer {
  /** Parses markers, as in a raw prompt. */
  encode(text: string, addStart: boolean, signal: AbortSignal): Promise<readonly number[]>;
  encodeChat(request: ChatRequest, signal: AbortSignal): Promise<readonly number[]>;
  decode(tokens: readonly number[], signal: AbortSignal): Promise<string>;
  bytes(token: number): Uint8Array;
}

/** A served model: all that a dialect sees of the engine. It has only the abilities that its weights give it. */
export interface Model {
  /** The names that requests may use. */
  readonly names: readonly string[];
  readonly family: string;
  readonly contextLength: number;
  readonly healthy: boolean;
  readonly stats: Runner["stats"];
  readonly meter: Meter;
  readonly tokenizer: Tokenizer;
  readonly generator?: TextGenerator;
  readonly pooler?: Pooler;
  close(): Promise<void>;
}

export interface ModelOptions {
  readonly names: readonly string[];
  readonly file: ModelFile;
  readonly chatTemplate: string | undefined;
  readonly vocabulary: GgufVocabulary;
  readonly runner: Runner;
  readonly chat: Omit<ChatOptions, "template" | "vocabulary" | "checkGrammar">;
  /** By default, a pool of worker threads. */
  readonly preparer?: Preparer;
}

/** Takes charge of the runner: closing the model closes it. */
export function createModel(options: ModelOptions): Model {
  const { names, file, vocabulary, runner } = options;
  const chat = { ...options.chat, template: options.chatTemplate };
  // Made here as well as in the workers, so that a broken template or parser name stops the start-up.
  const { family } = createChatFormat({ ...chat, vocabulary, checkGrammar: (lark) => vocabulary.checkGrammar(lark) });
  const preparer = options.preparer ?? new PromptPool({ vocabulary: vocabulary.shared, chat });
  const meter = new Meter(runner.contextLength);
  return {
    names,
    family,
    contextLength: runner.contextLength,
    get healthy(): boolean {
      return runner.healthy;
    },
    get stats(): Runner["stats"] {
      return runner.stats;
    },
    meter,
    tokenizer: {
      async encode(text, addStart, signal) {
        const [tokens = []] = await preparer.run("tokenizeTexts", [[text], addStart, Number.POSITIVE_INFINITY], signal);
        return tokens;
      },
      encodeChat: (request, signal) => preparer.run("tokenizeChat", [request], signal),
      decode: (tokens, signal) => preparer.run("detokenize", [tokens], signal),
      bytes: (token) => vocabulary.bytes(token),
    },
    generator: createGenerator({ file, vocabulary, runner, preparer, meter }),
    async close() {
      await Promise.all([preparer.close(), runner.close()]);
    },
  };
}

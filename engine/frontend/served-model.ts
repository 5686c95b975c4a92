// What the API sees of a served model, and its assembly from input workers and an engine client.

import type { ModelFile } from "../../models/metadata/model-file.ts";
import { type ChatOptions, createChatFormat } from "../chat/chat-format.ts";
import type { ChatRequest } from "../chat/request.ts";
import type { EngineClient } from "../client/engine-client.ts";
import type { Caller } from "../inputs/caller.ts";
import { type InputProcessor, InputWorkers } from "../inputs/input-workers.ts";
import type { Network } from "../inputs/media/network.ts";
import { createImageReader } from "../inputs/media/read-images.ts";
import { DEFAULT_RULES, type MediaRules } from "../inputs/media/rules.ts";
import type { RawShape, TokenRuns } from "../inputs/tasks.ts";
import { RequestMetrics } from "../metrics/request-metrics.ts";
import type { GgufVocabulary } from "../tokenizer/gguf-vocabulary.ts";
import { type TokenizerInfo, tokenizerInfo } from "../tokenizer/tokenizer-info.ts";
import { type AdapterOptions, Adapters } from "./adapters.ts";
import { createTextGenerator, type TextGenerator } from "./text-generator.ts";
import type { TextPooler } from "./text-pooler.ts";
import type { Transcriber } from "./transcriber.ts";

export interface AsyncTokenizer {
  readonly info: TokenizerInfo;
  /** Parses markers, as in a raw prompt. */
  encode(text: string, addStart: boolean, caller: Caller, shape?: RawShape): Promise<TokenRuns>;
  encodeChat(request: ChatRequest, caller: Caller): Promise<TokenRuns>;
  decode(tokens: readonly number[], caller: Caller): Promise<string>;
  bytes(token: number): Uint8Array;
}

/** A served model: all that a dialect sees of the engine. It has only the abilities that its weights give it. */
export interface ServedModel {
  /** The names that requests may use. */
  readonly names: readonly string[];
  readonly family: string;
  readonly contextLength: number;
  readonly readsImages?: boolean;
  /** A sentence for a client that sends an image to a model that reads none. */
  readonly whyTextOnly?: string;
  readonly healthy: boolean;
  /** Set while its engine is stopped for lack of work. It is then healthy, and the next job loads it again. */
  readonly idle?: boolean;
  readonly stats: EngineClient["stats"];
  readonly engine: Pick<EngineClient, "facts" | "order">;
  readonly metrics: RequestMetrics;
  readonly tokenizer: AsyncTokenizer;
  readonly generator?: TextGenerator;
  /** Set if it takes LoRA adapters. */
  readonly adapters?: Adapters;
  readonly pooler?: TextPooler;
  readonly transcriber?: Transcriber;
  close(): Promise<void>;
}

export interface ServedModelOptions {
  readonly names: readonly string[];
  readonly file: ModelFile;
  readonly chatTemplate: string | undefined;
  readonly vocabulary: GgufVocabulary;
  readonly client: EngineClient;
  readonly chat: Omit<ChatOptions, "template" | "vocabulary" | "checkGrammar">;
  readonly media?: Partial<MediaRules>;
  /** By default, the machine's. */
  readonly network?: Network;
  readonly whyTextOnly?: string;
  readonly adapters?: AdapterOptions;
  /** By default, worker threads. */
  readonly processor?: InputProcessor;
  /** Called once nothing uses the vocabulary or the engine. */
  onClosed?(): void;
}

/** Counts tokens as memory that the caller holds. */
export async function held(work: Promise<TokenRuns>, caller: Caller): Promise<TokenRuns> {
  const tokens = await work;
  caller.hold(tokens.runs.reduce((sum, run) => sum + run.byteLength, 0));
  return tokens;
}

/** Owns the engine client: closing the model closes it. */
export function createServedModel(options: ServedModelOptions): ServedModel {
  const { names, file, vocabulary, client } = options;
  const chat = { ...options.chat, template: options.chatTemplate };
  // Made here as well as in the workers, so that a broken template or parser name stops the start-up.
  const { family } = createChatFormat({ ...chat, vocabulary, checkGrammar: (lark) => vocabulary.checkGrammar(lark) });
  // An engine whose tower does not load serves text.
  const { largestTile } = client;
  const vision = file.vision && largestTile !== undefined ? { ...file.vision, largestTile } : undefined;
  const processor = options.processor ?? new InputWorkers({ vocabulary: vocabulary.shared, chat, vision });
  const metrics = new RequestMetrics(client.contextLength);
  const readImages = createImageReader({ ...DEFAULT_RULES, ...options.media }, options.network);
  const parts = { file, vocabulary, client, processor, metrics, readImages };
  const adapters =
    options.adapters && new Adapters(options.adapters, client.contextLength, (use) => createTextGenerator(parts, use));
  return {
    adapters,
    names,
    readsImages: vision !== undefined,
    whyTextOnly: options.whyTextOnly,
    family,
    contextLength: client.contextLength,
    get healthy(): boolean {
      return client.healthy;
    },
    get idle(): boolean | undefined {
      return client.idle;
    },
    get stats(): EngineClient["stats"] {
      const { stats } = client;
      const heldBack = (adapters?.all ?? []).reduce((sum, each) => sum + each.metrics.heldBack, metrics.heldBack);
      return { ...stats, waiting: stats.waiting + heldBack };
    },
    engine: client,
    metrics,
    tokenizer: {
      info: tokenizerInfo(vocabulary, options.chatTemplate),
      encode: (text, addStart, caller, shape) =>
        held(processor.run("tokenizeText", [text, addStart, shape], caller), caller),
      encodeChat: async (request, caller) =>
        held(processor.run("tokenizeChat", [await readImages(request, caller)], caller), caller),
      async decode(tokens, caller) {
        const text = await processor.run("detokenize", [tokens], caller);
        caller.hold(text.length);
        return text;
      },
      bytes: (token) => vocabulary.bytes(token),
    },
    generator: createTextGenerator(parts),
    async close() {
      await Promise.all([processor.close(), client.close()]);
      for (const { name } of adapters?.all ?? []) adapters?.unload(name);
      options.onClosed?.();
    },
  };
}

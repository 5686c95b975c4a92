import type { JsonObject } from "../../chat/request.ts";

export interface TextPair {
  readonly query: string;
  readonly document: string;
}

export interface InputOptions {
  /** Cuts an input to this many tokens, or with -1 to the context length. Unset, one that is too long is refused. */
  readonly truncateTo?: number;
  /** The end that loses tokens. Default: right. */
  readonly truncationSide?: "left" | "right";
  /** Whether to normalise a vector or squash a score. Default: as the model declares. */
  readonly activates?: boolean;
}

export interface EmbedOptions extends InputOptions {
  readonly dimensions?: number;
  /** Whether a text gets the model's opening and closing tokens. Default: true. */
  readonly framed?: boolean;
}

export interface ScoreOptions extends InputOptions {
  /** Each cuts its text to this many tokens. */
  readonly queryTokens?: number;
  readonly documentTokens?: number;
  /** For the reranker's prompt, such as `instruction`. */
  readonly templateArguments?: JsonObject;
}

export interface Pooled<Value> {
  readonly values: readonly Value[];
  /** How many tokens the model read. */
  readonly tokens: number;
}

/** Refusals name `["inputs", index]`, or one of the options. */
export interface Pooler {
  /** A reranker has none. Token ids are read as they are. */
  embed?(
    inputs: readonly (string | readonly number[])[],
    options: EmbedOptions,
    signal: AbortSignal,
  ): Promise<Pooled<Float32Array>>;
  /** A reranker's score, or the cosine of an embedder's two vectors. */
  score(pairs: readonly TextPair[], options: ScoreOptions, signal: AbortSignal): Promise<Pooled<number>>;
}

// The options of an embedding or scoring request, in no dialect's spelling.

import type { JsonObject } from "../../../common/json.ts";

export interface TextPair {
  readonly query: string;
  readonly document: string;
}

export interface InputOptions {
  /** Cuts an input to this many tokens, or with -1 to the context length. Unset, one that is too long is refused. */
  readonly truncateTo?: number;
  /** Whether an input that is longer than that is refused, whatever the server's default. */
  readonly refusesLong?: boolean;
  /** The end that loses tokens. Default: right. */
  readonly truncationSide?: "left" | "right";
  /** Whether to normalise a vector or squash a score. Default: as the model declares. */
  readonly activates?: boolean;
}

export interface EmbedOptions extends InputOptions {
  readonly dimensions?: number;
  /** Whether each token has a result of its own. */
  readonly perToken?: boolean;
  /** One of the model's prompts, which goes before each text and is never cut. */
  readonly prefix?: string;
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

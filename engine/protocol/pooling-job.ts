// One input of an embedding or reranking job, as the server sends it to the engine.

import type { Origin } from "./job.ts";

/** What the model reads for one vector or score. */
export interface PoolingInput {
  /** At least one, and no more than the context length. */
  readonly tokens: readonly number[];
  /** Where the second text of a pair begins, for a model that embeds segments. */
  readonly secondSegment?: number;
  /** Whether each token has a result of its own. */
  readonly perToken?: boolean;
  /** How many tokens at the start are left out of the pooling. */
  readonly unpooled?: number;
  /** The same for all the inputs of a job. */
  readonly origin?: Origin;
}

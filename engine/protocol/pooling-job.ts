/** What the model reads for one vector or score. */
export interface PoolingInput {
  /** At least one, and no more than the context length. */
  readonly tokens: readonly number[];
  /** Where the second text of a pair begins, for a model that embeds segments. */
  readonly secondSegment?: number;
}

/** The engine process of a model that pools, as its parent sees it. */
export interface PoolingRunner {
  readonly contextLength: number;
  /** One result for each input, as the model left it. An abort rejects, and frees the work within a pass. */
  pool(inputs: readonly PoolingInput[], signal: AbortSignal): Promise<Float32Array[]>;
}

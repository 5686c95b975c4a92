// The tasks that an input worker runs for a pooling model.

import type { Pooling } from "../../../models/metadata/pooling.ts";
import type { PoolingInput } from "../../protocol/pooling-job.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { type InputFormat, InputWriter } from "./input-writer.ts";
import type { EmbedOptions, ScoreOptions, TextPair } from "./request.ts";
import { tokenize } from "./text-reader.ts";

/** The tokenising that a pooling model leaves to the input workers. */
export interface PoolingTasks {
  writeInputs(
    format: InputFormat,
    inputs: readonly (string | readonly number[])[],
    options: EmbedOptions,
  ): PoolingInput[];
  /** Counts for clients, so it has no limit on length. */
  tokenizeInput(pooling: Pooling, text: string, framed: boolean): number[];
  /** For a reranker: one input for each pair. */
  writePairs(format: InputFormat, pairs: readonly TextPair[], options: ScoreOptions): PoolingInput[];
  /** For an embedder: each pair's query, and then its document. */
  writeHalves(format: InputFormat, pairs: readonly TextPair[], options: ScoreOptions): PoolingInput[];
}

export function createPoolingTasks(vocabulary: Vocabulary): PoolingTasks {
  return {
    writeInputs(format, inputs, options) {
      const writer = new InputWriter(vocabulary, format, options);
      return inputs.map((input, index) => writer.single(input, index));
    },
    tokenizeInput(pooling, text, framed) {
      const format = { pooling, contextLength: Number.POSITIVE_INFINITY };
      return new InputWriter(vocabulary, format, { framed }).frame(tokenize(vocabulary, pooling, text));
    },
    writePairs(format, pairs, options) {
      const writer = new InputWriter(vocabulary, format, options);
      return pairs.map((pair, index) => writer.pair(pair, index));
    },
    writeHalves(format, pairs, options) {
      const writer = new InputWriter(vocabulary, format, options);
      return pairs.flatMap(({ query, document }, index) => [
        writer.single(query, index, options.queryTokens),
        writer.single(document, index, options.documentTokens),
      ]);
    },
  };
}

// The tasks that an input worker runs for a pooling model.

import type { PoolingInput } from "../../protocol/pooling-job.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import { type InputFormat, InputWriter } from "./input-writer.ts";
import type { EmbedOptions, ScoreOptions, TextPair } from "./request.ts";

/** The tokenising that a pooling model leaves to the input workers. `first` is the first item's index in its request. */
export interface PoolingTasks {
  writeInputs(
    format: InputFormat,
    inputs: readonly (string | readonly number[])[],
    options: EmbedOptions,
    first: number,
  ): PoolingInput[];
  /** For a reranker: one input for each pair. */
  writePairs(format: InputFormat, pairs: readonly TextPair[], options: ScoreOptions, first: number): PoolingInput[];
  /** For an embedder: each pair's query, and then its document. */
  writeHalves(format: InputFormat, pairs: readonly TextPair[], options: ScoreOptions, first: number): PoolingInput[];
}

export function createPoolingTasks(vocabulary: Vocabulary): PoolingTasks {
  return {
    writeInputs(format, inputs, options, first) {
      const writer = new InputWriter(vocabulary, format, options);
      return inputs.map((input, index) => writer.single(input, first + index));
    },
    writePairs(format, pairs, options, first) {
      const writer = new InputWriter(vocabulary, format, options);
      return pairs.map((pair, index) => writer.pair(pair, first + index));
    },
    writeHalves(format, pairs, options, first) {
      const writer = new InputWriter(vocabulary, format, options);
      return pairs.flatMap(({ query, document }, index) => [
        writer.single(query, first + index, options.queryTokens),
        writer.single(document, first + index, options.documentTokens),
      ]);
    },
  };
}

// Embedding and scoring: prepares the inputs, runs them, and normalises the results.

import type { JsonObject } from "../../common/json.ts";
import type { PoolingClient } from "../client/engine-client.ts";
import type { InputProcessor } from "../inputs/input-workers.ts";
import type { InputFormat } from "../inputs/pooling/input-writer.ts";
import type { EmbedOptions, ScoreOptions, TextPair } from "../inputs/pooling/request.ts";
import type { RequestMetrics } from "../metrics/request-metrics.ts";
import type { PoolingInput } from "../protocol/pooling-job.ts";
import { Refusal } from "../refusal.ts";

export interface Pooled<Value> {
  readonly values: readonly Value[];
  /** How many tokens the model read. */
  readonly tokens: number;
}

/** Refusals name `["inputs", index]`, or one of the options. */
export interface TextPooler {
  /** A reranker has none. Token ids are read as they are. */
  embed?(
    inputs: readonly (string | readonly number[])[],
    options: EmbedOptions,
    signal: AbortSignal,
  ): Promise<Pooled<Float32Array>>;
  /** A reranker's score, or the cosine of an embedder's two vectors. */
  score(pairs: readonly TextPair[], options: ScoreOptions, signal: AbortSignal): Promise<Pooled<number>>;
}

export interface PoolerParts {
  readonly format: InputFormat;
  readonly client: PoolingClient;
  readonly processor: InputProcessor;
  readonly metrics: RequestMetrics;
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

function normalised(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector)) || 1;
  return vector.map((value) => value / length);
}

/** The metrics count a request as one sequence, whose first token is its whole answer. */
async function run(parts: PoolerParts, inputs: PoolingInput[], signal: AbortSignal): Promise<Pooled<Float32Array>> {
  const tokens = inputs.reduce((sum, input) => sum + input.tokens.length, 0);
  const watch = parts.metrics.watch({ outputTokens: 0 }, tokens, performance.now());
  const values = await parts.client.pool(inputs, signal).catch((error: unknown) => {
    watch.finish(signal.aborted ? "abort" : "error");
    throw error;
  });
  watch.firstToken({});
  watch.finish("stop");
  // JSON would turn these into nulls.
  const broken = values.findIndex((vector) => !Number.isFinite(dot(vector, vector)));
  if (broken >= 0) throw new Error(`The model overflowed on input ${broken}. Try it at a higher precision.`);
  return { values, tokens };
}

function checkArguments({ pooling, template }: InputFormat, templateArguments: JsonObject = {}): void {
  const { instruction = "" } = templateArguments;
  if (typeof instruction !== "string") throw new Refusal("Expected a string.", ["templateArguments", "instruction"]);
  const takes = (name: string): boolean => name === "instruction" && !!pooling.prompt?.includes("{instruction}");
  const idle = template === undefined ? Object.keys(templateArguments).find((name) => !takes(name)) : undefined;
  if (idle === undefined) return;
  const advice = "Leave it out, or serve a reranker with a --chat-template that uses it.";
  throw new Refusal(`This model has no prompt with a place for it. ${advice}`, ["templateArguments", idle]);
}

function reranker(parts: PoolerParts): TextPooler {
  const { format, processor } = parts;
  return {
    async score(pairs, options, signal) {
      checkArguments(format, options.templateArguments);
      const inputs = await processor.run("writePairs", [format, pairs, options], signal);
      const { values, tokens } = await run(parts, inputs, signal);
      const squashes = format.pooling.activates && options.activates !== false;
      return { values: values.map(([logit = 0]) => (squashes ? 1 / (1 + Math.exp(-logit)) : logit)), tokens };
    },
  };
}

function embedder(parts: PoolerParts): TextPooler {
  const { format, processor } = parts;
  const { width } = format.pooling;
  return {
    async embed(texts, options, signal) {
      const { dimensions = width, activates = format.pooling.activates } = options;
      if (dimensions > width) throw new Refusal(`This model's vectors have only ${width} dimensions.`, ["dimensions"]);
      const inputs = await processor.run("writeInputs", [format, texts, options], signal);
      const { values, tokens } = await run(parts, inputs, signal);
      const shortened = values.map((vector) => vector.subarray(0, dimensions));
      return { values: activates ? shortened.map(normalised) : shortened, tokens };
    },
    async score(pairs, options, signal) {
      checkArguments(format, options.templateArguments);
      const halves = await processor.run("writeHalves", [format, pairs, options], signal);
      // One query for many documents is embedded once.
      const shared = pairs.every(({ query }) => query === pairs[0]?.query);
      const inputs = halves.filter((_, at) => !shared || at === 0 || at % 2 === 1);
      const { values, tokens } = await run(parts, inputs, signal);
      const units = values.map(normalised);
      const cosine = (first: number, second: number): number =>
        dot(units[first] as Float32Array, units[second] as Float32Array);
      return { values: pairs.map((_, at) => (shared ? cosine(0, at + 1) : cosine(2 * at, 2 * at + 1))), tokens };
    },
  };
}

export function createTextPooler(parts: PoolerParts): TextPooler {
  return parts.format.pooling.mode === "rank" ? reranker(parts) : embedder(parts);
}

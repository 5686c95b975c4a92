// Embedding and scoring: prepares the inputs, runs them, and normalises the results.

import type { JsonObject } from "../../common/json.ts";
import type { PoolingClient } from "../client/engine-client.ts";
import { type Caller, originOf } from "../inputs/caller.ts";
import type { InputProcessor } from "../inputs/input-workers.ts";
import type { InputFormat } from "../inputs/pooling/input-writer.ts";
import type { EmbedOptions, ScoreOptions, TextPair } from "../inputs/pooling/request.ts";
import { sizeOf } from "../inputs/task-queue.ts";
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
    caller: Caller,
  ): Promise<Pooled<Float32Array>>;
  /** A reranker's score, or the cosine of an embedder's two vectors. */
  score(pairs: readonly TextPair[], options: ScoreOptions, caller: Caller): Promise<Pooled<number>>;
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

/** A larger request is tokenised and run a portion at a time, since tokens take several times their text's memory. */
const PORTION_CHARACTERS = 1024 * 1024;
const TOKEN_BYTES = 16;

function* portionsOf<Item>(items: readonly Item[]): Generator<[portion: Item[], first: number]> {
  let [first, size] = [0, 0];
  for (const [index, item] of items.entries()) {
    size += sizeOf(item);
    if (size < PORTION_CHARACTERS && index < items.length - 1) continue;
    yield [items.slice(first, index + 1), first];
    [first, size] = [index + 1, 0];
  }
}

/** The metrics count a portion as one sequence, whose first token is its whole answer. */
async function run<Item>(
  { client, metrics }: PoolerParts,
  items: readonly Item[],
  caller: Caller,
  write: (portion: Item[], first: number) => Promise<PoolingInput[]>,
): Promise<Pooled<Float32Array>> {
  const origin = originOf(caller);
  const values: Float32Array[] = [];
  let tokens = 0;
  for (const [portion, first] of portionsOf(items)) {
    const inputs = (await write(portion, first)).map((input) => ({ ...input, origin }));
    const count = inputs.reduce((sum, input) => sum + input.tokens.length, 0);
    caller.prepared();
    caller.hold(count * TOKEN_BYTES);
    const watch = metrics.watch({ outputTokens: 0 }, count, performance.now());
    const results = await client.pool(inputs, caller.signal).catch((error: unknown) => {
      watch.finish(caller.signal.aborted ? "abort" : "error");
      throw error;
    });
    watch.firstToken({});
    watch.finish("stop");
    caller.hold(results.reduce((sum, { byteLength }) => sum + 2 * byteLength, -count * TOKEN_BYTES));
    values.push(...results);
    tokens += count;
  }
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
    async score(pairs, options, caller) {
      checkArguments(format, options.templateArguments);
      const { values, tokens } = await run(parts, pairs, caller, (portion, first) =>
        processor.run("writePairs", [format, portion, options, first], caller),
      );
      const squashes = format.pooling.activates && options.activates !== false;
      return { values: values.map(([logit = 0]) => (squashes ? 1 / (1 + Math.exp(-logit)) : logit)), tokens };
    },
  };
}

function embedder(parts: PoolerParts): TextPooler {
  const { format, processor } = parts;
  const { width } = format.pooling;
  return {
    async embed(texts, options, caller) {
      const { dimensions = width, activates = format.pooling.activates } = options;
      if (dimensions > width) throw new Refusal(`This model's vectors have only ${width} dimensions.`, ["dimensions"]);
      const { values, tokens } = await run(parts, texts, caller, (portion, first) =>
        processor.run("writeInputs", [format, portion, options, first], caller),
      );
      const shortened = values.map((vector) => vector.subarray(0, dimensions));
      return { values: activates ? shortened.map(normalised) : shortened, tokens };
    },
    async score(pairs, options, caller) {
      checkArguments(format, options.templateArguments);
      // One query for many documents is embedded once.
      const shared = pairs.every(({ query }) => query === pairs[0]?.query);
      const { values, tokens } = await run(parts, pairs, caller, async (portion, first) => {
        const halves = await processor.run("writeHalves", [format, portion, options, first], caller);
        return halves.filter((_, at) => !shared || first + at === 0 || at % 2 === 1);
      });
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

// Embedding, classifying and scoring: prepares the inputs, runs them, and normalises the results.

import type { JsonObject } from "../../common/json.ts";
import type { Classes, Pooling, Squash } from "../../models/metadata/pooling.ts";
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

/** One result for each text or list of token ids. With `perToken`, that is its tokens' rows, one after another. */
export type PoolTexts = (
  inputs: readonly (string | readonly number[])[],
  options: EmbedOptions,
  caller: Caller,
) => Promise<Pooled<Float32Array>>;

/** What a model cannot do is absent. Refusals name `["inputs", index]`, or one of the options. */
export interface TextPooler {
  readonly pooling: Pooling;
  readonly embed?: PoolTexts;
  /** A probability for each label. */
  readonly classify?: PoolTexts;
  /** A reranker's score, or the cosine of an embedder's two vectors. */
  score?(pairs: readonly TextPair[], options: ScoreOptions, caller: Caller): Promise<Pooled<number>>;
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

function squashed(logits: Float32Array, squash: Squash): Float32Array {
  if (squash === "none") return logits;
  if (squash === "sigmoid") return logits.map(sigmoid);
  const most = logits.reduce((a, b) => Math.max(a, b));
  const weights = logits.map((logit) => Math.exp(logit - most));
  const total = weights.reduce((a, b) => a + b);
  return weights.map((weight) => weight / total);
}

const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

/** Changes each row of `width` values, in place. The new rows may be shorter. */
function mapRows(values: Float32Array, width: number, change: (row: Float32Array) => Float32Array): Float32Array {
  let end = 0;
  for (let start = 0; start < values.length; start += width) {
    const row = change(values.subarray(start, start + width));
    values.set(row, end);
    end += row.length;
  }
  return values.subarray(0, end);
}

/** The most numbers in the results of a request for every token: 128 MiB of them. */
const MOST_TOKEN_VALUES = 2 ** 25;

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

function tokenCount(inputs: readonly PoolingInput[]): number {
  return inputs.reduce((sum, input) => sum + input.tokens.length, 0);
}

/** The metrics count a portion as one sequence, whose first token is its whole answer. */
async function run<Item>(
  { client, metrics, format }: PoolerParts,
  items: readonly Item[],
  caller: Caller,
  write: (portion: Item[], first: number) => Promise<PoolingInput[]>,
  perToken?: boolean,
): Promise<Pooled<Float32Array>> {
  const origin = originOf(caller);
  const values: Float32Array[] = [];
  let tokens = 0;
  for (const [portion, first] of portionsOf(items)) {
    const inputs = (await write(portion, first)).map((input) => ({ ...input, perToken, origin }));
    const count = tokenCount(inputs);
    const held = count * (TOKEN_BYTES + (perToken ? 8 * format.pooling.width : 0));
    caller.prepared();
    caller.hold(held);
    const watch = metrics.watch({ outputTokens: 0 }, count, performance.now());
    const results = await client.pool(inputs, caller.signal).catch((error: unknown) => {
      watch.finish(caller.signal.aborted ? "abort" : "error");
      throw error;
    });
    watch.firstToken({});
    watch.finish("stop");
    caller.hold(results.reduce((sum, { byteLength }) => sum + 2 * byteLength, -held));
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

async function runTexts(parts: PoolerParts, ...[texts, options, caller]: Parameters<PoolTexts>): ReturnType<PoolTexts> {
  const write = (portion: (typeof texts)[number][], first: number): Promise<PoolingInput[]> =>
    parts.processor.run("writeInputs", [parts.format, portion, options, first], caller);
  if (!options.perToken) return run(parts, texts, caller, write);
  // All are tokenised first, so that a request for too many rows is refused before the model runs.
  const most = Math.floor(MOST_TOKEN_VALUES / parts.format.pooling.width);
  const inputs: PoolingInput[] = [];
  for (const [portion, first] of portionsOf(texts)) {
    inputs.push(...(await write(portion, first)));
    if (tokenCount(inputs) <= most) continue;
    throw new Refusal(`One request can have results for ${most} tokens of this model. Send fewer inputs.`, ["inputs"]);
  }
  return run(parts, inputs, caller, async (portion) => portion, true);
}

/** One with a single label is also a reranker. */
function classifier(parts: PoolerParts, { labels, squash, perToken, contrasts }: Classes): TextPooler {
  const { format, processor } = parts;
  const { pooling } = format;
  const logitsOf = (row: Float32Array): Float32Array =>
    contrasts ? Float32Array.of((row[0] ?? 0) - (row[1] ?? 0)) : row;
  const classify: PoolTexts = async (texts, options, caller) => {
    const { values, tokens } = await runTexts(parts, texts, options, caller);
    const change = (row: Float32Array) => squashed(logitsOf(row), options.activates === false ? "none" : squash);
    return { values: values.map((rows) => mapRows(rows, pooling.width, change)), tokens };
  };
  if (labels.length > 1 || perToken) return { pooling, classify };
  return {
    pooling,
    classify,
    async score(pairs, options, caller) {
      checkArguments(format, options.templateArguments);
      const { values, tokens } = await run(parts, pairs, caller, (portion, first) =>
        processor.run("writePairs", [format, portion, options, first], caller),
      );
      const squashes = pooling.activates && options.activates !== false;
      return { values: values.map(logitsOf).map(([logit = 0]) => (squashes ? sigmoid(logit) : logit)), tokens };
    },
  };
}

function embedder(parts: PoolerParts): TextPooler {
  const { format, processor } = parts;
  const { pooling } = format;
  const { width } = pooling;
  return {
    pooling,
    async embed(texts, options, caller) {
      const { dimensions = width, activates = pooling.activates } = options;
      if (dimensions > width) throw new Refusal(`This model's vectors have only ${width} dimensions.`, ["dimensions"]);
      const { values, tokens } = await runTexts(parts, texts, options, caller);
      const change = (row: Float32Array) =>
        activates ? normalised(row.subarray(0, dimensions)) : row.subarray(0, dimensions);
      return { values: values.map((rows) => mapRows(rows, width, change)), tokens };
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
  const { classes } = parts.format.pooling;
  return classes ? classifier(parts, classes) : embedder(parts);
}

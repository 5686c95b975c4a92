// score.ts MODEL TOKENS REFERENCE: prints how a model's logits differ from the reference's logprobs, as JSON.
// It is a process of its own because the kernels' switch is read once.
import { type Pointer, toArrayBuffer } from "bun:ffi";
import { openSync, readSync, statSync } from "node:fs";
import { loadModel } from "../../engine/core/model-loader/load.ts";

export interface Score {
  /** The mean KL divergence from the reference, in nats, and its standard error. */
  readonly divergence: number;
  readonly error: number;
  /** The share of positions at which both have the same likeliest token. */
  readonly sameTop: number;
  readonly perplexity: number;
  readonly referencePerplexity: number;
}

interface Position {
  readonly divergence: number;
  readonly sameTop: number;
  readonly loss: number;
  readonly referenceLoss: number;
}

function likeliest(row: Float32Array): number {
  return row.reduce((best, value, token) => (value > (row[best] ?? 0) ? token : best), 0);
}

function compareRows(logits: Float32Array, reference: Float32Array, next: number): Position {
  const top = likeliest(logits);
  const peak = logits[top] ?? 0;
  const normaliser = peak + Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit - peak), 0));
  const logprob = (token: number): number => (logits[token] ?? Number.NaN) - normaliser;
  return {
    divergence: reference.reduce((sum, due, token) => sum + Math.exp(due) * (due - logprob(token)), 0),
    sameTop: Number(top === likeliest(reference)),
    loss: -logprob(next),
    referenceLoss: -(reference[next] ?? Number.NaN),
  };
}

const [path = "", list = "", referencePath = ""] = process.argv.slice(2);
const tokens = JSON.parse(list) as number[];
const settings = { path, device: "cpu", gpus: 1, cacheType: "f16", prefixCaching: false } as const;
const { context } = loadModel({ ...settings, cacheTokens: tokens.length });
const file = openSync(referencePath, "r");
const reference = new Float32Array(statSync(referencePath).size / 4 / tokens.length);
const positions: Position[] = [];
while (positions.length < tokens.length - 1) {
  const start = positions.length;
  const batch = tokens.slice(start, Math.min(start + context.shape.rows, tokens.length - 1));
  for (const [index, token] of batch.entries()) context.feed(token, 0, start + index, true);
  context.decode();
  for (const index of batch.keys()) {
    readSync(file, reference);
    const row = toArrayBuffer(Number(context.logits(index)) as Pointer, 0, reference.byteLength);
    positions.push(compareRows(new Float32Array(row), reference, tokens[start + index + 1] ?? 0));
  }
}

const mean = (of: (position: Position) => number): number =>
  positions.reduce((sum, position) => sum + of(position), 0) / positions.length;
const divergence = mean((position) => position.divergence);
const score: Score = {
  divergence,
  error: Math.sqrt(mean((position) => (position.divergence - divergence) ** 2) / positions.length),
  sameTop: mean(({ sameTop }) => sameTop),
  perplexity: Math.exp(mean(({ loss }) => loss)),
  referencePerplexity: Math.exp(mean(({ referenceLoss }) => referenceLoss)),
};
console.log(JSON.stringify(score));

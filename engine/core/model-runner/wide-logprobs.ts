// What the sampler does not give with a logprob, read from a copy of the row: a rank, named tokens, a long list.

import { boundedLogprob } from "../../../ffi/sampler.ts";
import type { TokenLogprobs } from "../../protocol/job.ts";

/** The `count` likeliest tokens, in the sampler's order: of two that tie, the lower id is first. */
export function likeliest(row: Float32Array, count: number): number[] {
  const best = (tokens: number[]): number[] =>
    tokens.sort((a, b) => (row[b] as number) - (row[a] as number) || a - b).slice(0, count);
  let kept: number[] = [];
  let bar: number | undefined;
  for (let token = 0; token < row.length; token++) {
    if (bar !== undefined && !((row[token] as number) > bar)) continue;
    if (kept.push(token) < 2 * count) continue;
    kept = best(kept);
    bar = row[kept.at(-1) as number];
  }
  return best(kept);
}

/** Its place in that order, from 1. */
export function rankOf(row: Float32Array, token: number): number {
  const logit = row[token] as number;
  let rank = 1;
  for (let other = 0; other < token; other++) if ((row[other] as number) >= logit) rank++;
  for (let other = token + 1; other < row.length; other++) if ((row[other] as number) > logit) rank++;
  return rank;
}

/** The logprobs of any tokens. `known` has the sampler's likeliest token, whose logprob fixes all the others. */
export function scoresOf(row: Float32Array, known: TokenLogprobs, tokens: readonly number[]): TokenLogprobs["top"] {
  const [first = 0, logprob = Number.NaN] = known.top[0] ?? [];
  const normaliser = (row[first] as number) - logprob;
  return tokens.map((token) => [token, boundedLogprob(Math.fround((row[token] as number) - normaliser))]);
}

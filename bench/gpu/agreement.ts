// How far two servers' logprobs are apart.

import { seededIntegers } from "../../cli/load/random.ts";
import { median } from "../compare.ts";
import { randomPrompt } from "../random-model.ts";
import type { Server } from "../server.ts";
import type { Shape } from "../shapes.ts";

interface Scored {
  readonly choices: readonly { readonly logprobs: { readonly token_logprobs: readonly (number | null)[] } }[];
}

/** The logprobs of a prompt that is longer than a sliding window. */
export async function score(server: Server, shape: Shape): Promise<number[]> {
  const body = { prompt: randomPrompt(shape, seededIntegers(3), 384), echo: true, logprobs: 0, max_tokens: 0 };
  const { choices } = (await server.post("/v1/completions", body)) as Scored;
  return choices[0]?.logprobs.token_logprobs.filter((logprob) => logprob !== null) ?? [];
}

export function medianGap(one: readonly number[], other: readonly number[]): number {
  return median(one.map((logprob, index) => Math.abs(logprob - (other[index] ?? Number.NaN))));
}

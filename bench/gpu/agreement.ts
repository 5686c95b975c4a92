// How far two devices' logprobs are apart.
import { median } from "../compare.ts";
import { seededIntegers } from "../random.ts";
import { randomPrompt } from "../random-model.ts";
import { withServer } from "../server.ts";
import type { Shape } from "../shapes.ts";

interface Scored {
  readonly choices: readonly { readonly logprobs: { readonly token_logprobs: readonly (number | null)[] } }[];
}

function score(command: readonly string[], prompt: readonly number[]): Promise<number[]> {
  const body = { prompt, echo: true, logprobs: 0, max_tokens: 0 };
  return withServer(command, async (server) => {
    const { choices } = (await server.post("/v1/completions", body)) as Scored;
    return choices[0]?.logprobs.token_logprobs.filter((logprob) => logprob !== null) ?? [];
  });
}

/** The median difference between the logprobs that two commands give one prompt's tokens. */
export async function logprobGap(shape: Shape, one: readonly string[], other: readonly string[]): Promise<number> {
  const prompt = randomPrompt(shape, seededIntegers(3), 128);
  const [first, second] = [await score(one, prompt), await score(other, prompt)];
  return median(first.map((logprob, index) => Math.abs(logprob - (second[index] ?? Number.NaN))));
}

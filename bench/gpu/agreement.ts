// How far two devices' logprobs are apart.
import { median } from "../compare.ts";
import { seededIntegers } from "../random.ts";
import { withServer } from "../server.ts";
import { randomPrompt } from "./workloads.ts";

interface Scored {
  readonly choices: readonly { readonly logprobs: { readonly token_logprobs: readonly (number | null)[] } }[];
}

function score(command: readonly string[]): Promise<number[]> {
  const body = { prompt: randomPrompt(seededIntegers(3), 128), echo: true, logprobs: 0, max_tokens: 0 };
  return withServer(command, async (server) => {
    const { choices } = (await server.post("/v1/completions", body)) as Scored;
    return choices[0]?.logprobs.token_logprobs.filter((logprob) => logprob !== null) ?? [];
  });
}

/** The median difference between the logprobs that two commands give one prompt's tokens. */
export async function logprobGap(one: readonly string[], other: readonly string[]): Promise<number> {
  const [first, second] = [await score(one), await score(other)];
  return median(first.map((logprob, index) => Math.abs(logprob - (second[index] ?? Number.NaN))));
}

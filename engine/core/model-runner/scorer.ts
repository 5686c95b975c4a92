// Gathers the logprobs that a job asks for: of its prompt, and of the tokens that it generates.

import { MOST_ALTERNATIVES, type Picked, readLogits } from "../../../ffi/sampler.ts";
import type { Handle } from "../../../ffi/symbols.ts";
import type { Job, Progress, TokenLogprobs } from "../../protocol/job.ts";
import { likeliest, rankOf, scoresOf } from "./wide-logprobs.ts";

export class Scorer {
  /** Whether each generated token needs a copy of its row on the host. */
  readonly readsRows: boolean;
  private generated: TokenLogprobs[] = [];
  private prompt: TokenLogprobs[] | undefined;
  private row: Float32Array | undefined;

  /** A job that is `resumed` has reported its prompt's logprobs already. */
  constructor(
    private readonly job: Job,
    private readonly vocabularySize: number,
    resumed: boolean,
  ) {
    this.readsRows = job.logprobs !== undefined && (job.logprobs > MOST_ALTERNATIVES || job.scoredTokens !== undefined);
    if (job.scoresPrompt && !resumed) this.prompt = [];
  }

  /** How many of the prompt's tokens have been scored, while that is still to be reported. */
  get promptScored(): number | undefined {
    return this.prompt?.length;
  }

  /** Most tokens of a prompt are among the sampler's likeliest, which gives their ranks with no copy of the row. */
  get promptAlternatives(): number {
    const { promptAlternatives, logprobs = 0 } = this.job;
    return promptAlternatives === undefined ? Math.min(logprobs, MOST_ALTERNATIVES) : MOST_ALTERNATIVES;
  }

  /** Scoring a given token leaves its row as it was. */
  notePrompt({ token, logprobs }: Picked, logits: Handle): void {
    if (token === undefined || logprobs === undefined) return;
    const { promptAlternatives, logprobs: ofGenerated = 0 } = this.job;
    const count = promptAlternatives ?? ofGenerated;
    let copy: Float32Array | undefined;
    const row = (): Float32Array => {
      copy ??= readLogits(logits, this.vocabularySize);
      return copy;
    };
    const top =
      count > MOST_ALTERNATIVES ? scoresOf(row(), logprobs, likeliest(row(), count)) : logprobs.top.slice(0, count);
    if (promptAlternatives === undefined) this.prompt?.push({ logprob: logprobs.logprob, top });
    else {
      const rank = logprobs.top.findIndex(([other]) => other === token) + 1 || rankOf(row(), token);
      this.prompt?.push({ logprob: logprobs.logprob, top, rank });
    }
  }

  /** The alternatives to ask the sampler for. Call it before sampling, which may overwrite the row. */
  beforeSample(logits: Handle): number | undefined {
    if (!this.readsRows) return this.job.logprobs;
    this.row = readLogits(logits, this.vocabularySize);
    return 1;
  }

  noteSample(logprobs: TokenLogprobs): void {
    const { row, job } = this;
    this.row = undefined;
    const top = row && scoresOf(row, logprobs, job.scoredTokens ?? likeliest(row, job.logprobs ?? 0));
    this.generated.push(top ? { logprob: logprobs.logprob, top } : logprobs);
  }

  /** Those since the last call. */
  take(): Pick<Progress, "logprobs" | "promptLogprobs"> {
    const taken = {
      logprobs: this.job.logprobs === undefined ? undefined : this.generated,
      promptLogprobs: this.prompt,
    };
    this.generated = [];
    this.prompt = undefined;
    return taken;
  }
}

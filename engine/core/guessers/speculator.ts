// Has a draft model or an MTP head guess the decoders' next tokens, for as long as another guess is worth its pass.

import { Sampler, sample } from "../../../ffi/sampler.ts";
import type { Threads } from "../../../ffi/threads.ts";
import { commonPrefix } from "../kv-cache/common-prefix.ts";
import type { LoadedModel } from "../model-loader/load.ts";
import type { Sequence } from "../model-runner/sequence.ts";
import { type BatchItem, type ExtraCost, extraCost, isAloneAndRepeatable } from "../scheduler/batch.ts";
import type { CostModel } from "../scheduler/cost-model.ts";
import { DraftModel } from "./draft-model.ts";
import type { Decoder, Guesser, Guessing } from "./guesser.ts";
import { MtpHead } from "./mtp-head.ts";

const greedy = {
  ...{ temperature: 0, topK: 0, topP: 1, minP: 0, seed: 0, logitBias: [] },
  ...{ repetitionPenalty: 1, presencePenalty: 0, frequencyPenalty: 0 },
};
/** Every so many rounds there is a plain step, by which the costs are measured. */
const plainEvery = 32;
/** A sequence with a poor record is tried again if guessing would pay at this rate. */
const hopefulRate = 0.9;
/** In place of a measure of a step's spare time. */
const usualSpare = 128;

/** The unit is one sequence's share of a plain step, which is what an accepted token saves. */
export interface Prices extends ExtraCost {
  readonly pass: number;
}

/** What another pass is expected to save, given each sequence's chance that its guess in that pass is accepted. */
function gainOf(chances: readonly number[], { token, pass }: Prices): number {
  return chances.reduce((sum, chance) => sum + Math.max(0, chance - token), -pass);
}

/** Whether some number of passes would repay itself, at these rates of acceptance. */
export function wouldPay(rates: readonly number[], longest: number, prices: Prices): boolean {
  let total = -prices.step;
  for (let depth = 1; depth <= longest && total <= 0; depth++) {
    const chances = rates.map((rate) => rate ** depth);
    total += gainOf(chances, prices);
  }
  return total > 0;
}

const rateOf = ({ guesses }: Sequence): number => (guesses.isStale ? hopefulRate : guesses.rate);

function pricesFor(decoders: readonly Sequence[], costs: CostModel): Prices {
  return { ...extraCost(decoders, costs), pass: costs.guess(isAloneAndRepeatable(decoders)) * decoders.length };
}

export class Speculator {
  private readonly sampler: Sampler;
  private rounds = 0;

  /** `vocabularySize` is the target's, and `longest` the most guesses for a sequence. */
  constructor(
    readonly guesser: Guesser,
    private readonly threads: Threads,
    private readonly vocabularySize: number,
    private readonly longest: number,
  ) {
    this.sampler = new Sampler(guesser.vocabularySize, greedy, 0, new Int32Array());
  }

  wouldGuess(decoders: readonly Sequence[], costs: CostModel): boolean {
    return wouldPay(decoders.map(rateOf), this.longest, pricesFor(decoders, costs));
  }

  /** Call it after a step, with that step's batch. */
  propose(batch: readonly BatchItem<Sequence>[], costs: CostModel): void {
    const live = batch.filter(({ sequence }) => !sequence.over && !sequence.paused && !sequence.blocked);
    // A step with prefill has no drafts.
    if (live.some(({ sequence, end, decoding }) => !decoding && end < sequence.tokens.length - 1)) return;
    const all = live.map(({ sequence }) => sequence);
    const isFixed = isAloneAndRepeatable(all);
    if (all.length === 0 || (!isFixed && this.rounds++ % plainEvery === 0)) return;
    const prices = pricesFor(all, costs);

    const decoders = live.filter(({ sequence, end, draft }) => {
      const { tokens, guesses } = sequence;
      if (end + commonPrefix(draft, tokens, end) !== tokens.length - 1 || sequence.tokensLeft < 2) return false;
      // Earlier text gives guesses for nothing.
      return sequence.draft(this.longest, prices.token).expected < Math.min(this.longest, 2) * guesses.rate;
    });
    if (
      wouldPay(
        decoders.map(({ sequence }) => rateOf(sequence)),
        this.longest,
        prices,
      )
    ) {
      this.guess(
        decoders.slice(0, this.guesser.context.shape.rows),
        prices,
        isFixed ? usualSpare : costs.prefill(1),
        costs,
      );
    }
  }

  private guess(decoders: readonly Decoder[], prices: Prices, spare: number, costs: CostModel): void {
    const { guesser } = this;
    const started = guesser.first(decoders, spare);
    for (const { sequence } of started) sequence.guesses.begin();
    const nextChance = ({ sequence: { guesses } }: Guessing): number => guesses.chance * guesses.rate;
    let [guessing, began] = [started, 0];
    for (let depth = 1; guessing.length > 0; depth++) {
      const guessed = this.pick(guessing);
      if (depth > 1) costs.observeGuess(performance.now() - began);
      const going = guessed.filter((each) => nextChance(each) > prices.token && each.sequence.tokensLeft > depth + 1);
      if (depth === this.longest || going.length === 0 || gainOf(going.map(nextChance), prices) <= 0) break;
      began = performance.now();
      const tokens = going.map(({ token }) => token);
      guessing = guesser.next(going, tokens, depth);
    }
    guesser.finish(started);
  }

  /** Leaves out those that have no guess which the target could take. */
  private pick(guessing: readonly Guessing[]): (Guessing & { readonly token: number })[] {
    const { sampler, guesser } = this;
    const picks = guessing.map(({ row }) => ({
      sampler,
      logits: guesser.context.logits(row),
      position: 0,
      alternatives: 0,
    }));
    return sample(this.threads, picks).flatMap(({ token, logprobs }, index) => {
      const each = guessing[index];
      if (each === undefined || token === undefined || token >= this.vocabularySize) return [];
      each.sequence.guesses.add(token, Math.exp(logprobs?.logprob ?? 0));
      return [{ ...each, token }];
    });
  }
}

export function speculatorFor(
  { guessing, context, model, threads }: LoadedModel,
  vocabularySize: number,
): Speculator | undefined {
  if (guessing === undefined) return undefined;
  const guesser =
    "policy" in guessing
      ? new DraftModel(guessing)
      : new MtpHead(context, guessing.context, vocabularySize, model.hiddenWidth);
  return new Speculator(guesser, threads, vocabularySize, guessing.longest);
}

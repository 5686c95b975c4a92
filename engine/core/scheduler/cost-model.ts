// Learns from measured step times how much prefill a step can take, and what draft tokens cost.

import type { BatchItem, Costs, ExtraCost } from "./batch.ts";

/** The properties of a device's kernels that are not learned from step times. */
export interface KernelTraits {
  /** A step with prefill should have a multiple of this many tokens in all. */
  readonly tile: number;
  /** The least that a step of another shape costs, in plain steps. */
  readonly reshapeCost: number;
  /** Nobody notices a pause this short, so a fast device need not make prefill chunks smaller. */
  readonly unnoticedMs: number;
  /** What extra tokens typically cost beside one decoder. */
  readonly usual: ExtraCost;
}

/** A step with prefill may take this many times as long as a plain decode step. */
const prefillSlowdown = 8;
/** With nobody decoding, a step only has to end in time for a cancel or a new request to be seen. */
const longestStepMs = 3000;
const smallestChunk = 16;
/** Long enough to repay a change of adapter, which takes a few milliseconds. */
const [turnMs, longestTurn] = [100, 32];
/** Caps on the estimates. Near-certain drafts are still sent at these costs, which corrects an overestimate. */
const mostTokenCost = 0.8;
const mostStepCost = 2;

function blend(average: number | undefined, sample: number, weight: number): number {
  return average === undefined ? sample : average + weight * (sample - average);
}

export class CostModel implements Costs {
  /** The time of a plain step, which has one token for each decoding sequence. */
  private plainMs: number | undefined;
  /** What each further token adds. */
  private tokenMs: number | undefined;
  /** The fixed cost of any step that is not plain, in plain steps: for one decoder, and for several. */
  private readonly surcharge = { alone: 0.5, together: 0 };

  /** A pass of a draft model or an MTP head, in plain steps. */
  private guessCost: number;

  constructor(
    private readonly kernels: KernelTraits,
    private readonly usualGuessCost = 0,
  ) {
    this.guessCost = usualGuessCost;
  }

  guess(isFixed: boolean): number {
    return isFixed ? this.usualGuessCost : this.guessCost;
  }

  /** The cap keeps one slow pass from turning guessing off, after which nothing would correct it. */
  observeGuess(milliseconds: number): void {
    if (this.plainMs === undefined) return;
    this.guessCost = blend(this.guessCost, Math.min(1.5 * this.usualGuessCost, milliseconds / this.plainMs), 0.1);
  }

  get usual(): ExtraCost {
    return this.kernels.usual;
  }

  get turn(): number {
    return Math.min(longestTurn, Math.ceil(turnMs / (this.plainMs ?? turnMs)));
  }

  prefill(decoders: number): number {
    const { plainMs = 0, tokenMs } = this;
    const { tile, unnoticedMs } = this.kernels;
    if (decoders === 0) return Math.max(2, Math.floor(longestStepMs / (tokenMs ?? 0) / tile)) * tile;
    const affordable = tokenMs === undefined ? 0 : Math.max(unnoticedMs, (prefillSlowdown - 1) * plainMs) / tokenMs;
    const tokens = decoders + Math.max(smallestChunk, Math.floor(affordable));
    return Math.max(Math.floor(tokens / tile), Math.ceil((decoders + smallestChunk) / tile)) * tile - decoders;
  }

  extra(decoders: number): ExtraCost {
    const share = this.tokenMs === undefined || this.plainMs === undefined ? 0.25 : this.tokenMs / this.plainMs;
    const surcharge = this.surcharge[decoders > 1 ? "together" : "alone"];
    const step = Math.min(mostStepCost, Math.max(this.kernels.reshapeCost, surcharge)) * decoders;
    return { step, token: Math.min(mostTokenCost, Math.max(0.1, share * decoders)) };
  }

  observe(batch: readonly BatchItem<unknown>[], milliseconds: number): void {
    let [decoders, prefillTokens, extra] = [0, 0, 0];
    for (const { decoding, start, end, draft, padding = 0 } of batch) {
      if (decoding) decoders++;
      if (decoding) extra += end - start - 1 + draft.length + padding;
      else prefillTokens += end - start;
    }
    const { plainMs, tokenMs } = this;
    if (prefillTokens + extra === 0) this.plainMs = blend(plainMs, milliseconds, 0.2);
    else if (prefillTokens + extra >= smallestChunk) {
      const beyond = Math.max(milliseconds / 4, milliseconds - (decoders > 0 ? (plainMs ?? 0) : 0));
      this.tokenMs = blend(tokenMs, beyond / (prefillTokens + extra), 0.5);
    } else if (prefillTokens === 0 && plainMs !== undefined && tokenMs !== undefined) {
      const kind = decoders > 1 ? "together" : "alone";
      this.surcharge[kind] = blend(
        this.surcharge[kind],
        Math.max(0, (milliseconds - extra * tokenMs) / plainMs - 1),
        0.3,
      );
    }
  }
}

// Overlaps the host's work with a GPU's. A step's tokens are left to be sampled there, while the last ones are reported
// and the next step is planned with stand-ins for them. The forward pass waits for them only when it needs its input.

import { lateToken, StartedPicks } from "../../../ffi/sampler.ts";
import type { LoadedModel } from "../model-loader/load.ts";
import { type BatchItem, draftsWouldPay } from "../scheduler/batch.ts";
import type { CostModel } from "../scheduler/cost-model.ts";
import { attempt, type Input, type ModelRunner } from "./model-runner.ts";
import type { Sequence } from "./sequence.ts";

interface Deferred {
  readonly batch: readonly BatchItem<Sequence>[];
  readonly began: number;
  readonly picks: StartedPicks;
  /** Each one's number among the picks. */
  readonly sequences: Map<Sequence, number>;
}

/** It also times the forward passes, since one that is deferred ends during the next step. */
export class Overlap {
  private deferred: Deferred | undefined;
  private passBegan = 0;

  constructor(
    private readonly loaded: LoadedModel,
    private readonly runner: ModelRunner,
    private readonly costs: CostModel,
  ) {}

  get isPending(): boolean {
    return this.deferred !== undefined;
  }

  /** Plans as if the tokens that are being sampled had come. */
  ahead<T>(plan: () => T): T {
    const sequences = this.deferred?.sequences ?? [];
    for (const [sequence, pick] of sequences) sequence.expect(lateToken(pick));
    const planned = plan();
    for (const [sequence] of sequences) sequence.stopExpecting();
    return planned;
  }

  notePassBegins(): void {
    this.passBegan = performance.now();
  }

  /** Gives the last step's sequences their tokens, if it was deferred, and returns them. */
  collect(): Set<Sequence> {
    if (this.deferred === undefined) return new Set();
    const { batch, began, picks, sequences } = this.deferred;
    this.deferred = undefined;
    const { picked, arrival } = picks.collect();
    this.costs.observe(batch, arrival - began);
    this.passBegan = Math.max(this.passBegan, arrival);
    for (const [sequence, pick] of sequences) {
      const { token, logprobs } = picked[pick] ?? {};
      attempt(sequence, () => sequence.acceptSample({ token, logprobs }));
      // The sequence has failed. The forward pass took token 0 in its place, and the prefix cache must know that.
      if (token === undefined && sequence.failure !== undefined) sequence.tokens.push(0);
    }
    return new Set(sequences.keys());
  }

  /** Starts sampling for the pass that is running. False if the next step depends on the tokens, or there is no GPU. */
  defer(
    inputs: readonly Input[],
    all: IteratorObject<Sequence>,
    wouldGuess: (decoders: Sequence[]) => boolean,
  ): boolean {
    const { context, limits } = this.loaded;
    const batch = inputs.map(({ item }) => item);
    // A head reads the pass's hidden rows, and the tokens that it kept.
    if (context.deviceSampler === undefined || batch.length === 0 || context.head !== undefined) return false;
    if (!batch.every(({ sequence, draft }) => sequence.plansAhead && draft.length === 0)) return false;
    if (all.some((sequence) => sequence.heldLogits !== undefined)) return false;
    const rows = this.runner.rows(inputs);
    const sequences = rows.map(({ sequence }) => sequence);
    // A draft follows from the newest token. A step with prefill has none.
    const prefills = batch.some(({ sequence, end }) => end < sequence.tokens.length);
    if (!prefills && (draftsWouldPay(sequences, limits, this.costs) || wouldGuess(sequences))) return false;
    const picks = rows.map(({ sequence, logits }) => sequence.pickFrom(logits));
    this.deferred = {
      batch,
      began: this.passBegan,
      picks: new StartedPicks(context.deviceSampler, picks),
      sequences: new Map(sequences.map((sequence, pick) => [sequence, pick])),
    };
    return true;
  }

  /** Waits for a pass that is not deferred. */
  waitFor(batch: readonly BatchItem<Sequence>[]): void {
    if (batch.length === 0) return;
    this.loaded.context.wait();
    this.costs.observe(batch, performance.now() - this.passBegan);
  }

  forget(sequence: Sequence): void {
    this.deferred?.sequences.delete(sequence);
  }
}

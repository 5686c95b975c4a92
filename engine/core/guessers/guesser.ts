// What a draft model and an MTP head have in common: a context that guesses tokens, one pass for each.

import type { Context } from "../../../ffi/context.ts";
import type { Input } from "../model-runner/model-runner.ts";
import type { Sequence } from "../model-runner/sequence.ts";

/** A sequence whose tokens are all in the target's cache but the last, and its slot there. */
export interface Decoder {
  readonly sequence: Sequence;
  readonly slot: number;
}

/** A decoder's part in a pass: the index of the token that gives its logits. */
export interface Guessing extends Decoder {
  readonly row: number;
}

export interface Guesser {
  readonly context: Context;
  readonly vocabularySize: number;
  /** Call it straight after each of the target's passes, and then `follow` once its tokens are sampled. */
  noteForward(): void;
  follow(inputs: readonly Input[]): void;
  /** Runs the pass for the first guesses, of those that are ready. `spare` is about a step's worth of prefill tokens. */
  first(decoders: readonly Decoder[], spare: number): Guessing[];
  /** Runs the pass for the guesses that follow `tokens`, which are each one's guess number `depth`, from 1. */
  next(guessing: readonly Guessing[], tokens: readonly number[], depth: number): Guessing[];
  /** Takes all guesses out of the cache. */
  finish(guessing: readonly Guessing[]): void;
  forget(sequence: Sequence): void;
}

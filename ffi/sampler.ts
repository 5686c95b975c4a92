// Binds the native sampler.

import { failure, native } from "./library.ts";
import type { Handle } from "./symbols.ts";
import type { Threads } from "./threads.ts";

export interface SamplerSettings {
  /** 0 picks the most likely token. */
  readonly temperature: number;
  /** 0 is no limit. */
  readonly topK: number;
  readonly topP: number;
  readonly minP: number;
  readonly repetitionPenalty: number;
  readonly presencePenalty: number;
  readonly frequencyPenalty: number;
  readonly logitBias: readonly (readonly [token: number, bias: number])[];
  /** A safe integer. A token's randomness depends only on this, on the choice and on the token's position. */
  readonly seed: number;
}

/** One sequence's sampling settings and penalty counts. Every token id given to it must be in the vocabulary. */
export class Sampler {
  readonly handle: Handle;
  private readonly penalises: boolean;

  constructor(vocabularySize: number, settings: SamplerSettings, choice: number, ends: Int32Array) {
    const { temperature, topK, topP, minP, repetitionPenalty, presencePenalty, frequencyPenalty } = settings;
    const numbers = Float64Array.of(
      temperature,
      topK,
      topP,
      minP,
      repetitionPenalty,
      presencePenalty,
      frequencyPenalty,
    );
    const seed = BigInt.asUintN(64, BigInt(settings.seed));
    this.handle = native().pl_sampler_new(vocabularySize, numbers, seed, choice, ends, ends.length);
    this.penalises = repetitionPenalty !== 1 || presencePenalty !== 0 || frequencyPenalty !== 0;
    for (const [token, bias] of settings.logitBias) native().pl_sampler_bias(this.handle, token, bias);
  }

  /** The repetition penalty counts the prompt too; the other two count only generated tokens. */
  see(token: number, generated: boolean): void {
    if (this.penalises) native().pl_sampler_see(this.handle, token, generated);
  }

  /** Copies a row of logits, so that it outlives the next forward pass. */
  hold(logits: Handle): Handle {
    return native().pl_sampler_hold(this.handle, logits);
  }

  free(): void {
    native().pl_sampler_free(this.handle);
  }
}

/** As many as `struct Picked` has room for. */
export const MOST_ALTERNATIVES = 20;

/** One token to pick from one row of logits. The row may be overwritten. */
export interface Pick {
  readonly sampler: Sampler;
  readonly logits: Handle;
  readonly position: number;
  readonly mask?: Handle;
  readonly bansEnds?: boolean;
  /** Asks for logprobs, with this many alternatives, up to MOST_ALTERNATIVES. */
  readonly alternatives?: number;
  /** Scores this token and draws none. */
  readonly given?: number;
}

export interface Picked {
  /** Undefined if no token is possible: all are masked, or the logits are not numbers. */
  readonly token: number | undefined;
  readonly logprobs?: { readonly logprob: number; readonly top: [token: number, logprob: number][] };
}

/** The offsets of `struct Pick`. */
const at = {
  sampler: 0,
  logits: 8,
  mask: 16,
  position: 24,
  bans: 28,
  alternatives: 32,
  token: 36,
  logprob: 40,
  found: 44,
  top: 48,
};
const pickBytes = 208;
let table = new DataView(new ArrayBuffer(64 * pickBytes));

/** JSON has no -Infinity. */
export const boundedLogprob = (logprob: number): number => (logprob > -9999 ? Math.min(logprob, 0) : -9999);

const logprobAt = (offset: number): number => boundedLogprob(table.getFloat32(offset, true));

function write(picks: readonly Pick[]): void {
  if (table.byteLength < picks.length * pickBytes) table = new DataView(new ArrayBuffer(picks.length * pickBytes));
  picks.forEach((pick, index) => {
    const base = index * pickBytes;
    table.setBigUint64(base + at.sampler, pick.sampler.handle, true);
    table.setBigUint64(base + at.logits, pick.logits, true);
    table.setBigUint64(base + at.mask, pick.mask ?? 0n, true);
    table.setInt32(base + at.position, pick.position, true);
    table.setInt32(base + at.bans, pick.bansEnds ? 1 : 0, true);
    table.setInt32(base + at.alternatives, pick.alternatives ?? -1, true);
    table.setInt32(base + at.token, pick.given ?? -1, true);
  });
}

function read(picks: readonly Pick[]): Picked[] {
  return picks.map((pick, index) => {
    const base = index * pickBytes;
    const token = table.getInt32(base + at.token, true);
    if (token < 0) return { token: undefined };
    if (pick.alternatives === undefined) return { token };
    const top = Array.from({ length: table.getInt32(base + at.found, true) }, (_, rank): [number, number] => {
      const offset = base + at.top + rank * 8;
      return [table.getInt32(offset + 4, true), logprobAt(offset)];
    });
    return { token, logprobs: { logprob: logprobAt(base + at.logprob), top } };
  });
}

/** Makes all the picks, in parallel. Each is made where its row is: on the host or on a GPU. */
export function sample(threads: Threads, picks: readonly Pick[]): Picked[] {
  write(picks);
  if (!native().pl_sample(threads.handle, table, picks.length)) throw failure("Sampling failed");
  return read(picks);
}

/** Picks that a GPU makes while the host goes on. No others may be made until they are collected. */
export class StartedPicks {
  constructor(
    private readonly deviceSampler: Handle,
    private readonly picks: readonly Pick[],
  ) {
    write(picks);
    if (!native().pl_sample_start(deviceSampler, table, picks.length)) throw failure("Sampling failed");
  }

  /** Waits for them if need be, and also says when they came. */
  collect(): { picked: Picked[]; arrival: number } {
    const age = native().pl_sample_finish(this.deviceSampler, table, this.picks.length);
    return { arrival: performance.now() - age, picked: read(this.picks) };
  }
}

/** Stands, in the next forward pass, for the token of one of the picks that were last started. */
export function lateToken(pick: number): number {
  return -1 - pick;
}

/** A copy of a row, from the host or a GPU. */
export function readLogits(logits: Handle, vocabularySize: number): Float32Array {
  const row = new Float32Array(vocabularySize);
  native().pl_logits_copy(logits, row, vocabularySize);
  return row;
}

/** Lets a typed array stand in for a row of logits or a mask, for as long as the array is alive. */
export function addressOf(array: Float32Array | Uint32Array): Handle {
  // Reading `buffer` moves a small array's contents out of the garbage-collected heap, where they could move.
  return native().pl_address(new Uint8Array(array.buffer, array.byteOffset, array.byteLength));
}

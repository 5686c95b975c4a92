// Guesses with a smaller model. Its cache is its own, and catches up with a sequence only while guessing would pay.

import type { Context } from "../../../ffi/context.ts";
import type { CacheEntry } from "../kv-cache/kv-memory.ts";
import { PrefixCache } from "../kv-cache/prefix-cache.ts";
import type { LoadedDraft } from "../model-loader/draft.ts";
import type { Sequence } from "../model-runner/sequence.ts";
import type { Decoder, Guesser, Guessing } from "./guesser.ts";

/** Catching up may add this share to the prefill of the prompt, and this share of a step's spare time after that. */
const [promptShare, stepShare] = [0.1, 1 / 28];
/** So few tokens cost about what one does. A longer lag is made up in chunks, which are efficient. */
const [freeLag, leastChunk] = [16, 64];

export class DraftModel implements Guesser {
  readonly context: Context;
  readonly vocabularySize: number;
  private readonly cache: PrefixCache;
  /** `credit` is in the target's prefill tokens. */
  private readonly states = new Map<Sequence, { readonly entry: CacheEntry; credit: number }>();

  constructor(private readonly loaded: LoadedDraft) {
    ({ context: this.context, vocabularySize: this.vocabularySize } = loaded);
    this.cache = new PrefixCache(loaded.context, loaded.policy);
  }

  noteForward(): void {}

  follow(): void {}

  first(decoders: readonly Decoder[], spare: number): Guessing[] {
    const { context, cache, loaded } = this;
    const wanted = new Set(decoders.map(({ sequence }) => sequence));
    const isCrowded = this.states.size >= loaded.policy.slots - 1 || cache.available < loaded.policy.cells / 2;
    for (const sequence of isCrowded ? this.states.keys() : []) if (!wanted.has(sequence)) this.forget(sequence);

    const guessing: Guessing[] = [];
    const fed: [CacheEntry, number[]][] = [];
    let room = Math.min(context.shape.batch, Math.floor(spare / loaded.relativeCost) + freeLag * decoders.length);
    for (const sequence of wanted) {
      const state = this.stateOf(sequence);
      if (state === undefined) continue;
      const { entry } = state;
      const [start, lag] = [entry.tokens.length, sequence.tokens.length - entry.tokens.length];
      if (lag > freeLag) state.credit += Math.max(4, spare * stepShare);
      const affordable = freeLag + Math.floor(state.credit / loaded.relativeCost);
      const count = Math.min(lag, affordable, room);
      if (count < Math.min(lag, leastChunk, room) || count === 0 || !cache.prepare(context.fed + count)) continue;
      state.credit -= Math.max(0, count - freeLag) * loaded.relativeCost;
      room -= count;
      for (const [offset, token] of sequence.slice(start, start + count).entries()) {
        this.feed(token, entry.slot, start + offset, offset === lag - 1);
      }
      fed.push([entry, sequence.tokens.slice(start, start + count)]);
      if (count === lag) guessing.push({ sequence, slot: entry.slot, row: context.fed - 1 });
    }
    if (fed.length > 0) context.decode();
    for (const [entry, tokens] of fed) cache.commit(entry, tokens, tokens.length);
    return guessing;
  }

  next(guessing: readonly Guessing[], tokens: readonly number[], depth: number): Guessing[] {
    const { context, loaded } = this;
    for (const [index, { sequence, slot }] of guessing.entries()) {
      if (loaded.copyOffset > 0 && depth === 1) context.share(slot, slot + loaded.copyOffset, 0, -1);
      this.feed(tokens[index] ?? 0, slot + loaded.copyOffset, sequence.tokens.length + depth - 1, true);
    }
    context.decode();
    return guessing.map((each, row) => ({ ...each, row }));
  }

  finish(guessing: readonly Guessing[]): void {
    const { copyOffset } = this.loaded;
    for (const { sequence, slot } of guessing) {
      this.context.remove(slot + copyOffset, copyOffset > 0 ? 0 : sequence.tokens.length);
    }
  }

  forget(sequence: Sequence): void {
    const state = this.states.get(sequence);
    if (state !== undefined && this.states.delete(sequence)) this.cache.release(state.entry);
  }

  /** The two vocabularies may be padded to different sizes. */
  private feed(token: number, slot: number, position: number, wantsLogits: boolean): void {
    this.context.feed(token < this.vocabularySize ? token : 0, slot, position, wantsLogits);
  }

  /** It cannot see images, nor beyond its own context. */
  private stateOf(sequence: Sequence): { readonly entry: CacheEntry; credit: number } | undefined {
    const { tokens, tiles } = sequence;
    if (tiles.all.length > 0 || tokens.length >= this.context.shape.longest) return void this.forget(sequence);
    const isFull = this.states.size >= this.loaded.policy.slots - 1 || this.cache.available < tokens.length;
    if (!this.states.has(sequence) && !isFull) {
      const { entry } = this.cache.acquire(tokens, tokens.length - 1);
      this.states.set(sequence, { entry, credit: promptShare * tokens.length });
    }
    return this.states.get(sequence);
  }
}

// Binds Whisper's spectrogram, encoder and decoder.

import type { Gpu } from "./devices.ts";
import { cString, failure, native, readText, required } from "./library.ts";
import type { Handle } from "./symbols.ts";
import type { Threads } from "./threads.ts";

export interface SpeechShape {
  /** Of the spectrogram. */
  readonly bands: number;
  readonly width: number;
  readonly heads: number;
  readonly encoderLayers: number;
  readonly decoderLayers: number;
  /** A position stands for two frames of the spectrogram. */
  readonly soundPositions: number;
  readonly textPositions: number;
  readonly vocabularySize: number;
}

export type AlignmentHead = readonly [layer: number, head: number];

/** A frame of the spectrogram reads this many samples, and the next starts this many later. */
export const frameSamples = 400;
export const hopSamples = 160;

/** A row of `bands` for each frame that fits in the samples. */
export function melPowers(samples: Int16Array, bands: number): Float32Array {
  const frames = Math.max(0, Math.floor((samples.length - frameSamples) / hopSamples) + 1);
  const powers = new Float32Array(frames * bands);
  if (frames > 0) native().pl_mel_powers(samples, frames, bands, powers);
  return powers;
}

/** It holds one window of sound, and the tokens that have been fed since. */
export class SpeechNetwork {
  private readonly library = native();
  private readonly handle: Handle;
  private readonly logits: Float32Array;

  constructor(
    path: string,
    readonly shape: SpeechShape,
    place: { readonly gpu: Gpu | undefined; readonly threads: Threads; readonly packs: boolean },
  ) {
    const { bands, width, heads, encoderLayers, decoderLayers, soundPositions, textPositions } = shape;
    const sizes = Int32Array.of(bands, width, heads, encoderLayers, decoderLayers, soundPositions, textPositions);
    const { gpu, threads, packs } = place;
    const handle = this.library.pl_speech_load(cString(path), sizes, gpu?.handle ?? 0n, threads.handle, packs);
    this.handle = required(handle, `Cannot load ${path}`);
    this.logits = new Float32Array(shape.vocabularySize);
  }

  /** An operation that the GPU has left to the CPU so far, if there is one. */
  get fallback(): string | undefined {
    return readText((buffer, capacity) => this.library.pl_speech_fallback(this.handle, buffer, capacity));
  }

  /** Takes in a window, a row for each frame. It pauses after each layer. */
  *encode(features: Float32Array): Generator<void> {
    for (let stage = 0; stage <= this.shape.encoderLayers + this.shape.decoderLayers; stage++) {
      if (!this.library.pl_speech_encode(this.handle, stage, features)) throw failure("The speech encoder failed");
      yield;
    }
  }

  /** Feeds tokens from the position `first` on. The last one's logits are good until the next call. */
  decode(tokens: readonly number[], first: number): Float32Array {
    return this.feed(tokens, first, [], this.logits);
  }

  /** For each head, a row for each token: its attention to each position of the sound. */
  attention(tokens: readonly number[], first: number, heads: readonly AlignmentHead[]): Float32Array {
    return this.feed(tokens, first, heads, new Float32Array(heads.length * tokens.length * this.shape.soundPositions));
  }

  private feed(tokens: readonly number[], first: number, heads: readonly AlignmentHead[], out: Float32Array) {
    // A runtime may refuse an empty buffer.
    const pairs = Int32Array.of(...heads.flat(), 0);
    if (
      !this.library.pl_speech_decode(
        this.handle,
        Int32Array.from(tokens),
        tokens.length,
        first,
        pairs,
        heads.length,
        out,
      )
    ) {
      throw failure("The speech decoder failed");
    }
    return out;
  }
}

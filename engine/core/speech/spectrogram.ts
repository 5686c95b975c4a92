// Reads a sound file a window at a time, as the log-mel features that Transformers computes for the whole of it.

import { closeSync, openSync, readSync } from "node:fs";
import { frameSamples, hopSamples, melPowers } from "../../../ffi/speech.ts";
import type { SpeechJob } from "../../protocol/speech-job.ts";
import { JobFault } from "./job-fault.ts";

const LEAST_POWER = 1e-10;
/** Whatever is this many powers of ten below the peak counts as silence. */
const RANGE = 8;

export class Spectrogram {
  /** The frames that the sound itself fills. */
  readonly frames: number;
  /** A short sound is padded with silence to one window. */
  private readonly paddedSamples: number;

  constructor(
    private readonly sound: SpeechJob["sound"],
    readonly bands: number,
    readonly windowFrames: number,
  ) {
    this.paddedSamples = Math.max(sound.samples, windowFrames * hopSamples);
    this.frames = Math.min(Math.ceil(sound.samples / hopSamples), Math.floor(this.paddedSamples / hopSamples));
  }

  /** The greatest power anywhere. It pauses after each window. */
  *peak(): Generator<void, number> {
    let peak = LEAST_POWER;
    for (let seek = 0; seek < this.frames; seek += this.windowFrames) {
      peak = Math.max(peak, peakOf(this.powers(seek)));
      yield;
    }
    return peak;
  }

  /** A row for each frame of a window, as far as the padded sound goes. */
  powers(seek: number): Float32Array {
    const count = Math.min(this.windowFrames, Math.floor(this.paddedSamples / hopSamples) - seek);
    const powers = new Float32Array(count * this.bands);
    // Two more frames still reach back into the sound.
    const audible = Math.min(count, this.frames + 2 - seek);
    const first = seek * hopSamples - frameSamples / 2;
    powers.set(melPowers(this.read(first, (audible - 1) * hopSamples + frameSamples), this.bands));
    return powers;
  }

  /** What the encoder reads. Past the end of `powers` it is 0, as in training. */
  features(powers: Float32Array, peak: number): Float32Array {
    const floor = Math.max(LEAST_POWER, peak / 10 ** RANGE);
    const scaled = (power: number): number => (Math.log10(power) + 4) / 4;
    const [features, silent] = [new Float32Array(this.windowFrames * this.bands), scaled(floor)];
    for (let at = 0; at < powers.length; at++) {
      const power = powers[at] as number;
      features[at] = power > floor ? scaled(power) : silent;
    }
    return features;
  }

  /** Beyond either end, the padded sound is mirrored. */
  private read(first: number, count: number): Int16Array {
    const samples = new Int16Array(count);
    const [from, to] = [Math.max(0, first), Math.min(this.sound.samples, first + count)];
    if (to > from) readSamples(this.sound.path, from, samples.subarray(from - first, to - first));
    for (let at = first; at < 0; at++) samples[at - first] = samples[-at - first] ?? 0;
    const last = this.paddedSamples - 1 - first;
    for (let at = last + 1; at < count; at++) samples[at] = samples[2 * last - at] ?? 0;
    return samples;
  }
}

function peakOf(powers: Float32Array): number {
  let peak = 0;
  for (let at = 0; at < powers.length; at++) if ((powers[at] as number) > peak) peak = powers[at] as number;
  return peak;
}

function readSamples(path: string, first: number, into: Int16Array): void {
  const bytes = new Uint8Array(into.buffer, into.byteOffset, into.byteLength);
  let file: number | undefined;
  try {
    file = openSync(path, "r");
    if (readSync(file, bytes, 0, bytes.length, 2 * first) < bytes.length) throw new Error("it is cut short");
  } catch (error) {
    throw new JobFault(`The decoded sound cannot be read: ${(error as Error).message}`);
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

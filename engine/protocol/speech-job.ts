// One window of a transcript, as a job. It depends on no state in the engine, so after a crash it is simply sent again.

import type { Origin } from "./job.ts";

/** Places in a sound are counted in frames of the spectrogram. */
export const framesPerSecond = 100;

export interface SpeechJob {
  readonly origin: Origin;
  /** A file of 16-bit samples, mono at 16 kHz. */
  readonly sound: { readonly path: string; readonly samples: number };
  /** The frame at which the window starts. */
  readonly seek: number;
  /** The whole sound's greatest power in one band, from an earlier result. */
  readonly peak?: number;
  readonly task: "transcribe" | "translate";
  /** Its code. By default it is detected. */
  readonly language?: string;
  readonly prompt: readonly number[];
  /** Each is tried in turn, until one gives a sound result. */
  readonly temperatures: readonly number[];
  readonly seed: number;
  readonly maxTokens?: number;
  readonly wordTimes: boolean;
}

export interface TokenSegment {
  /** With the tokens that are times. */
  readonly tokens: readonly number[];
  readonly start: number;
  readonly end: number;
  /** If the job asked: the frame at which each token ends. */
  readonly tokenEnds?: readonly number[];
}

export interface Heard {
  readonly language: string;
  readonly segments: readonly TokenSegment[];
  readonly temperature: number;
  readonly meanLogprob: number;
  readonly compressionRatio: number;
  readonly noSpeechProbability: number;
  readonly outputTokens: number;
}

export interface SpeechResult {
  readonly peak: number;
  /** Where the next window starts. Absent after the last. */
  readonly next?: number;
  /** Absent if the window held no speech. */
  readonly heard?: Heard;
  readonly queuedMs: number;
}

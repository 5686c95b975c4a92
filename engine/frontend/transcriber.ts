// What the API sees of a model that turns speech into text.

import type { Caller } from "../inputs/caller.ts";

/** Decoded sound: a file of 16-bit samples, mono at 16 kHz. Whoever made it removes it once the transcript has ended. */
export interface Sound {
  readonly path: string;
  readonly samples: number;
}

export interface SpeechRequest {
  readonly sound: Sound;
  readonly task: "transcribe" | "translate";
  /** As the client typed it: a code or an English name. By default it is detected. */
  readonly language?: string;
  readonly prompt?: string;
  readonly temperature?: number;
  readonly seed?: number;
  readonly maxTokens?: number;
  readonly wordTimes: boolean;
}

/** Times are in seconds from the start of the sound. */
export interface Word {
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

export interface Segment extends Word {
  /** Where its window of 30 s starts, in hundredths of a second. */
  readonly seek: number;
  readonly tokens: readonly number[];
  readonly temperature: number;
  readonly meanLogprob: number;
  readonly compressionRatio: number;
  readonly noSpeechProbability: number;
  /** If the request asked. */
  readonly words?: readonly Word[];
}

/** The language comes first, once. The transcript is the segments' texts, joined with nothing between them. */
export type SpeechEvent =
  | { readonly type: "language"; readonly code: string; readonly name: string }
  | { readonly type: "segment"; readonly segment: Segment };

export interface Transcriber {
  /** Throws its Refusal, if any, before work begins. Aborting the caller's signal cancels the work. */
  transcribe(request: SpeechRequest, caller: Caller): Promise<AsyncIterable<SpeechEvent>>;
}

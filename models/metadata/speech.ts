// What a model that turns speech into text declares: its shape, its special tokens, and how it is decoded.

import type { AlignmentHead, SpeechShape } from "../../ffi/speech.ts";

export interface SpeechTokens {
  readonly start: number;
  readonly end: number;
  /** Comes before a prompt. */
  readonly previous: number;
  readonly noSpeech: number;
  /** Every later token is a time, in steps of one position of the sound. */
  readonly noTimes: number;
}

export interface Speech {
  readonly shape: SpeechShape;
  readonly tokens: SpeechTokens;
  /** Absent for a model that knows only English. */
  readonly multilingual?: {
    /** Each language's token, by its code. */
    readonly languages: Readonly<Record<string, number>>;
    readonly transcribe: number;
    readonly translate: number;
    /** What a fine-tuned model takes the language to be: a code or an English name. */
    readonly usualLanguage?: string;
  };
  /** Tokens that are never written. */
  readonly suppressed: readonly number[];
  /** The latest position at which a window's first segment may start. */
  readonly latestStart: number;
  /** The heads whose attention follows the sound. With none, there are no word times. */
  readonly alignmentHeads: readonly AlignmentHead[];
}

/** Both hold JSON: a `SpeechShape`, and a generation config that has all that decoding needs. */
export const SPEECH_KEYS = {
  shape: "plumbline.speech.shape",
  generation: "plumbline.speech.generation_config",
} as const;

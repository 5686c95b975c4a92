// The limits on sound, and vLLM's environment variables that set them.

import { SetupError } from "../../common/setup-error.ts";
import { SAMPLE_BYTES, SAMPLE_RATE } from "../../engine/inputs/sound/decoders.ts";
import { MOST_THREADS } from "../../engine/inputs/task-queue.ts";
import { quoted } from "../http/api-error.ts";

export interface SoundLimits {
  readonly fileBytes: number;
  readonly seconds: number;
  /** Of all requests' files and decoded samples together. */
  readonly diskBytes: number;
  readonly decoders: number;
}

const MIB = 2 ** 20;
/** It holds an hour of 24-bit stereo WAV at 48 kHz. */
const FILE_MIB = 1024;
const SECONDS = 4 * 3600;
/** How many of the largest requests fit on disk at once. */
const LARGEST_AT_ONCE = 3;

export function soundLimits(environment: Readonly<Record<string, string | undefined>>): SoundLimits {
  const read = (name: string, usual: number): number => {
    const value = Number(environment[name]?.trim() || usual);
    if (value > 0 && Number.isFinite(value)) return value;
    throw new SetupError(`${name} is ${quoted(environment[name])}. Set it to a number above 0, or unset it.`);
  };
  const fileBytes = read("VLLM_MAX_AUDIO_CLIP_FILESIZE_MB", FILE_MIB) * MIB;
  const seconds = read("VLLM_MAX_AUDIO_DECODE_DURATION_S", SECONDS);
  const largest = Math.max(fileBytes, FILE_MIB * MIB) + Math.max(seconds, SECONDS) * SAMPLE_RATE * SAMPLE_BYTES;
  return {
    fileBytes,
    seconds,
    diskBytes: LARGEST_AT_ONCE * largest,
    decoders: read("VLLM_MAX_AUDIO_PREPROCESS_WORKERS", MOST_THREADS),
  };
}

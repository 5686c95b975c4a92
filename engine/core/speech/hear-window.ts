// One job from start to end: reads its window, passes over silence, encodes, decodes, and cuts segments.

import type { Heard, SpeechJob, SpeechResult, TokenSegment } from "../../protocol/speech-job.ts";
import { alignTokens } from "./alignment.ts";
import { type Attempt, decodeWindow, LEAST_LOGPROB, NO_SPEECH, type Opening, open } from "./decoding.ts";
import type { LoadedSpeech } from "./load.ts";
import { cutSegments, FRAMES_PER_POSITION } from "./segments.ts";
import { survey } from "./silence.ts";
import { Spectrogram } from "./spectrogram.ts";

export type Hearing = Generator<void, Omit<SpeechResult, "queuedMs">>;

/** A sound this brief is a click if the model doubts it so much. whisper-tiny gives a click 0.9, and a word 0.7. */
const CLICK = { activeFrames: 50, noSpeech: 0.8 };

/** It pauses after each layer and each token. */
export function* hearWindow(loaded: LoadedSpeech, job: SpeechJob): Hearing {
  const { network, speech } = loaded;
  const { bands, soundPositions } = speech.shape;
  const { seek } = job;
  const spectrogram = new Spectrogram(job.sound, bands, soundPositions * FRAMES_PER_POSITION);
  const peak = job.peak ?? (yield* spectrogram.peak());
  const result = (used: number, heard?: Heard) => ({
    peak,
    ...(seek + used < spectrogram.frames && { next: seek + used }),
    ...(heard && { heard }),
  });
  const frames = Math.min(spectrogram.windowFrames, spectrogram.frames - seek);
  if (frames <= 0) return result(0);
  const powers = spectrogram.powers(seek);
  const active = survey(powers.subarray(0, frames * bands), bands, seek + frames === spectrogram.frames);
  if ("skip" in active) return result(active.skip);

  const { gap } = active;
  if (gap) powers.fill(0, gap.start * bands);
  yield* network.encode(spectrogram.features(powers, peak));
  const opening = open(loaded, job);
  const { language, noSpeechProbability } = opening;
  if (noSpeechProbability > CLICK.noSpeech && active.activeFrames < CLICK.activeFrames)
    return result(gap?.end ?? frames);
  yield;
  const attempt = yield* decodeWindow(loaded, job, opening);
  if (noSpeechProbability > NO_SPEECH && attempt.meanLogprob < LEAST_LOGPROB) return result(gap?.end ?? frames);

  const { tokens, hasEnded, ...scores } = attempt;
  const length = gap?.start ?? frames;
  const { cuts, used } = cutSegments(tokens, speech.tokens.noTimes + 1, length, tokens.length === job.maxTokens);
  const ends = job.wordTimes ? tokenEnds(loaded, opening, attempt, length) : undefined;
  const placed = (frame: number): number => seek + Math.min(frame, length);
  const segments = cuts
    // What starts after the last activity was never said.
    .filter(({ start }, index) => index === 0 || start < active.end)
    .map(
      ({ first, after, start, end }): TokenSegment => ({
        tokens: tokens.slice(first, after),
        start: placed(start),
        end: placed(end),
        ...(ends && { tokenEnds: ends.slice(first, after).map(placed) }),
      }),
    );
  const heard = { language, segments, noSpeechProbability, ...scores, outputTokens: tokens.length };
  return result(used >= active.end && gap ? gap.end : Math.min(used, frames), heard);
}

/** In frames. The tokens are fed again, all at once, for their attention to the sound. */
function tokenEnds({ network, speech }: LoadedSpeech, opening: Opening, attempt: Attempt, frames: number): number[] {
  const { tokens } = attempt;
  const attention = network.attention(tokens, opening.tokens.length, speech.alignmentHeads);
  const positions = Math.max(1, Math.floor(frames / FRAMES_PER_POSITION));
  const entries = alignTokens(attention, tokens.length, speech.shape.soundPositions, positions);
  return entries.map((position) => position * FRAMES_PER_POSITION);
}

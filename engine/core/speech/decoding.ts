// Writes the tokens of a window that has been encoded, and tries higher temperatures if they loop or are unlikely.

import { deflateSync } from "node:zlib";
import { addressOf, Sampler, sample } from "../../../ffi/sampler.ts";
import type { SpeechJob } from "../../protocol/speech-job.ts";
import { JobFault } from "./job-fault.ts";
import type { LoadedSpeech } from "./load.ts";
import { applyRules, logSumExp } from "./token-rules.ts";

/** The thresholds of Whisper's paper. */
const MOST_COMPRESSION = 2.4;
export const LEAST_LOGPROB = -1;
export const NO_SPEECH = 0.6;
/** Transformers' default. */
const TOP_K = 50;

/** What comes before a window's own tokens, and what the model made of the sound while it read that. */
export interface Opening {
  readonly tokens: readonly number[];
  readonly language: string;
  readonly noSpeechProbability: number;
  /** For the first token. */
  readonly logits: Float32Array;
}

export interface Attempt {
  /** Without the end token. */
  readonly tokens: readonly number[];
  readonly hasEnded: boolean;
  readonly temperature: number;
  readonly meanLogprob: number;
  readonly compressionRatio: number;
}

export function open({ network, speech }: LoadedSpeech, job: SpeechJob): Opening {
  const { multilingual, tokens: special } = speech;
  const hasPrompt = job.prompt.length > 0;
  const lead = hasPrompt ? [special.previous, ...job.prompt, special.start] : [special.start];
  const detect = (logits: Float32Array): string =>
    Object.entries(multilingual?.languages ?? {}).reduce((best, next) =>
      (logits[next[1]] as number) > (logits[best[1]] as number) ? next : best,
    )[0];
  let language = multilingual ? job.language : "en";
  // A prompt would sway the detection.
  if (hasPrompt) language ??= detect(network.decode([special.start], 0));
  let logits = network.decode(lead, 0);
  language ??= detect(logits);
  const noSpeechProbability = Math.exp((logits[special.noSpeech] as number) - logSumExp(logits));
  const rest = multilingual ? [multilingual.languages[language] as number, multilingual[job.task]] : [];
  if (multilingual) logits = network.decode(rest, lead.length);
  return { tokens: [...lead, ...rest], language, noSpeechProbability, logits: logits.slice() };
}

/** It pauses after each token. If no temperature gives a sound result, the first that does not loop is taken. */
export function* decodeWindow(loaded: LoadedSpeech, job: SpeechJob, opening: Opening): Generator<void, Attempt> {
  const attempts: Attempt[] = [];
  const loops = ({ compressionRatio }: Attempt): boolean => compressionRatio > MOST_COMPRESSION;
  for (const temperature of job.temperatures) {
    const attempt = yield* decodeOnce(loaded, job, opening, temperature, attempts.length);
    if (attempt.meanLogprob < LEAST_LOGPROB ? opening.noSpeechProbability > NO_SPEECH : !loops(attempt)) return attempt;
    attempts.push(attempt);
  }
  return attempts.find((attempt) => !loops(attempt)) ?? (attempts[0] as Attempt);
}

function* decodeOnce(
  { network, speech, threads, bytesOf }: LoadedSpeech,
  job: SpeechJob,
  opening: Opening,
  temperature: number,
  tries: number,
): Generator<void, Attempt> {
  const { end } = speech.tokens;
  const { vocabularySize, textPositions } = speech.shape;
  const most = Math.min(textPositions - opening.tokens.length, job.maxTokens ?? textPositions);
  const plain = { topP: 1, minP: 0, repetitionPenalty: 1, presencePenalty: 0, frequencyPenalty: 0, logitBias: [] };
  const settings = { ...plain, temperature, topK: TOP_K, seed: job.seed };
  // Each window has randomness of its own, and so has each try.
  const sampler = new Sampler(vocabularySize, settings, job.seek, Int32Array.of(end));
  const tokens: number[] = [];
  let [total, hasEnded] = [0, false];
  try {
    while (!hasEnded && tokens.length < most) {
      const place = opening.tokens.length + tokens.length;
      const logits = tokens.length === 0 ? opening.logits.slice() : network.decode(tokens.slice(-1), place - 1);
      applyRules(logits, tokens, speech);
      const position = tries * textPositions + place;
      const [picked] = sample(threads, [{ sampler, logits: addressOf(logits), position, alternatives: 0 }]);
      // Reading the row here also keeps it alive during the pick.
      if (!Number.isFinite(logits[picked?.token ?? -1])) throw new JobFault("The model overflowed on this sound.");
      total += picked?.logprobs?.logprob ?? 0;
      hasEnded = picked?.token === end;
      if (!hasEnded) tokens.push(picked?.token as number);
      yield;
    }
  } finally {
    sampler.free();
  }
  const text = Buffer.from(
    Buffer.concat(tokens.filter((token) => token < end).map(bytesOf))
      .toString()
      .trim(),
  );
  const compressionRatio = text.length / deflateSync(text).length;
  return { tokens, hasEnded, temperature, meanLogprob: total / (tokens.length + Number(hasEnded)), compressionRatio };
}

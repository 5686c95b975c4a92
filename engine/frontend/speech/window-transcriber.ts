// Transcribes a sound as one job for each window. The next is sent only when the reader wants more.

import { randomInt } from "node:crypto";
import type { Speech } from "../../../models/metadata/speech.ts";
import type { SpeechClient } from "../../client/engine-client.ts";
import { type Caller, originOf } from "../../inputs/caller.ts";
import type { Outcome, RequestMetrics } from "../../metrics/request-metrics.ts";
import type { SpeechJob } from "../../protocol/speech-job.ts";
import { Refusal } from "../../refusal.ts";
import type { Vocabulary } from "../../tokenizer/vocabulary.ts";
import type { SpeechEvent, SpeechRequest, Transcriber } from "../transcriber.ts";
import { findLanguage, languageName, UNSPACED } from "./languages.ts";
import { writeSegments } from "./segment-text.ts";

export interface TranscriberParts {
  readonly speech: Speech;
  readonly vocabulary: Pick<Vocabulary, "encode" | "bytes">;
  readonly client: SpeechClient;
  readonly metrics: RequestMetrics;
}

/** As in OpenAI's API, a temperature of 0 rises for a window that comes out badly. */
const RISING = [0, 0.2, 0.4, 0.6, 0.8, 1];
/** Only the end of a prompt is read, and no text has so many characters to a token. */
const MOST_CHARACTERS_PER_TOKEN = 32;

export function createTranscriber(parts: TranscriberParts): Transcriber {
  return {
    async transcribe(request, caller) {
      const job = firstJob(parts, request, caller);
      caller.prepared();
      return transcript(parts, job, caller.signal, performance.now());
    },
  };
}

function firstJob(parts: TranscriberParts, request: SpeechRequest, caller: Caller): SpeechJob {
  const { speech } = parts;
  const { sound, task, temperature, maxTokens, wordTimes } = request;
  if (task === "translate" && !speech.multilingual) {
    throw new Refusal("This model knows only English, and cannot translate. Use a multilingual one.", ["task"]);
  }
  if (wordTimes && speech.alignmentHeads.length === 0) {
    const cause = "its generation_config.json lists no alignment_heads that it has";
    throw new Refusal(`This model cannot time words: ${cause}. Ask for the times of segments.`, ["wordTimes"]);
  }
  return {
    ...{ origin: originOf(caller), sound: { path: sound.path, samples: sound.samples }, seek: 0, task },
    language: chooseLanguage(speech, request.language),
    prompt: promptTokens(parts, request.prompt ?? ""),
    temperatures: temperature ? [temperature] : RISING,
    // With no temperature, asking again gives the same transcript.
    seed: request.seed ?? (temperature ? randomInt(2 ** 47) : 0),
    ...{ maxTokens, wordTimes },
  };
}

function chooseLanguage({ multilingual }: Speech, typed = ""): string | undefined {
  const codes = multilingual ? Object.keys(multilingual.languages).sort() : ["en"];
  if (/^\s*auto\s*$/i.test(typed)) return undefined;
  if (typed.trim() === "") return findLanguage(multilingual?.usualLanguage ?? "", codes);
  const code = findLanguage(typed, codes);
  if (code !== undefined) return code;
  const advice = multilingual
    ? `Leave it out to have it detected, or use one of ${codes.join(", ")}`
    : "It knows only en";
  throw new Refusal(`This model does not know the language ${JSON.stringify(typed.slice(0, 40))}. ${advice}.`, [
    "language",
  ]);
}

/** A prompt may take half of the decoder's positions. */
function promptTokens({ speech, vocabulary }: TranscriberParts, prompt: string): number[] {
  const most = Math.floor(speech.shape.textPositions / 2) - 1;
  const text = prompt.trim().slice(-most * MOST_CHARACTERS_PER_TOKEN);
  return text === "" ? [] : vocabulary.encode([{ text: ` ${text}`, trusted: false }]).slice(-most);
}

/** The metrics count a request as one sequence, whose first token comes with its first window. */
async function* transcript(
  { speech, vocabulary, client, metrics }: TranscriberParts,
  first: SpeechJob,
  signal: AbortSignal,
  arrived: number,
): AsyncGenerator<SpeechEvent> {
  const bytes = (token: number) => (token < speech.tokens.end ? vocabulary.bytes(token) : undefined);
  const said = (code: string): SpeechEvent => ({ type: "language", code, name: languageName(code) });
  const output = { outputTokens: 0 };
  const watch = metrics.watch(output, first.prompt.length, arrived);
  let outcome: Outcome = "abort";
  let job = first;
  try {
    if (job.language !== undefined) yield said(job.language);
    for (;;) {
      const { peak, next, heard, queuedMs } = await client.hear(job, signal);
      if (job === first) watch.firstToken({ queuedMs });
      output.outputTokens += heard?.outputTokens ?? 0;
      const language = job.language ?? heard?.language;
      // Silence is in no language, and clients expect one.
      if (job.language === undefined && (heard || next === undefined)) yield said(language ?? "en");
      const isSpaced = job.task === "translate" || !UNSPACED.has(language ?? "");
      for (const segment of heard ? writeSegments(heard, job.seek, { bytes, isSpaced }) : []) {
        yield { type: "segment", segment };
      }
      const maxTokens = first.maxTokens === undefined ? undefined : first.maxTokens - output.outputTokens;
      if (next === undefined || maxTokens === 0) {
        outcome = maxTokens === 0 ? "length" : "stop";
        return;
      }
      job = { ...job, seek: next, peak, language, maxTokens };
    }
  } catch (error) {
    if (!signal.aborted) outcome = "error";
    throw error;
  } finally {
    watch.finish(outcome);
  }
}

// Spells a transcript as a body in each response format, or as a stream.

import * as z from "zod";
import type { Segment, SpeechRequest } from "../../engine/frontend/transcriber.ts";
import { TextAnswer } from "../http/route.ts";
import type { Encoder } from "../http/sse.ts";
import { ErrorEnvelope, openai } from "../openai/dialect.ts";
import type { AudioBody } from "./request.ts";
import { srt, vtt } from "./subtitles.ts";
import type { Transcript } from "./transcript.ts";

const Usage = z.object({ type: z.literal("duration"), seconds: z.int() });
const span = { start: z.number(), end: z.number() };

const WireSegment = z.object({
  id: z.int(),
  seek: z.int(),
  ...span,
  text: z.string(),
  tokens: z.array(z.int()),
  temperature: z.number(),
  avg_logprob: z.number(),
  compression_ratio: z.number(),
  no_speech_prob: z.number(),
});

export const AudioReply = z
  .union([
    z.object({ text: z.string(), usage: Usage }),
    z.object({
      task: z.enum(["transcribe", "translate"]),
      language: z.string(),
      duration: z.number(),
      text: z.string(),
      segments: z.array(WireSegment).optional(),
      words: z.array(z.object({ word: z.string(), ...span })).optional(),
      usage: Usage,
    }),
  ])
  .meta({ id: "Transcript" });

export const AudioEvent = z
  .union([
    z.object({ type: z.literal("transcript.text.delta"), delta: z.string() }),
    z.object({ type: z.literal("transcript.text.done"), text: z.string(), usage: Usage.optional() }),
    ErrorEnvelope,
  ])
  .meta({ id: "TranscriptEvent" });

export const TEXT_TYPES = { plain: "text/plain; charset=utf-8", vtt: "text/vtt; charset=utf-8" };

const usageOf = ({ usage }: Transcript): z.output<typeof Usage> => ({ type: "duration", seconds: usage.soundSeconds });

const wireSegment = (segment: Segment, id: number): z.output<typeof WireSegment> => ({
  id,
  seek: segment.seek,
  start: segment.start,
  end: segment.end,
  text: segment.text,
  tokens: [...segment.tokens],
  temperature: segment.temperature,
  avg_logprob: segment.meanLogprob,
  compression_ratio: segment.compressionRatio,
  no_speech_prob: segment.noSpeechProbability,
});

/** The transcript must have finished. */
export function replyOf(
  transcript: Transcript,
  body: AudioBody,
  task: SpeechRequest["task"],
): z.output<typeof AudioReply> | TextAnswer {
  const { text, segments } = transcript;
  const { response_format: format = "json", timestamp_granularities: wanted = ["segment"] } = body;
  if (format === "json") return { text, usage: usageOf(transcript) };
  if (format === "text") return new TextAnswer(`${text}\n`, TEXT_TYPES.plain);
  if (format === "srt") return new TextAnswer(srt(segments), TEXT_TYPES.plain);
  if (format === "vtt") return new TextAnswer(vtt(segments), TEXT_TYPES.vtt);
  const words = segments.flatMap((segment) => segment.words ?? []);
  return {
    task,
    language: task === "translate" ? "english" : transcript.language,
    duration: transcript.seconds,
    text,
    segments: wanted.includes("segment") ? segments.map(wireSegment) : undefined,
    words: wanted.includes("word")
      ? words.map(({ text, start, end }) => ({ word: text.trim(), start, end }))
      : undefined,
    usage: usageOf(transcript),
  };
}

/** OpenAI's last event can hold only a count of tokens, so the duration is there only when vLLM's field asks. */
export const transcriptEncoder = (
  transcript: Transcript,
  body: AudioBody,
): Encoder<z.output<typeof AudioEvent>, string> => ({
  encode: (delta) => [{ type: "transcript.text.delta", delta }],
  heartbeat: () => [{ type: "transcript.text.delta", delta: "" }],
  end: () => [
    {
      type: "transcript.text.done",
      text: transcript.text,
      usage: body.stream_include_usage ? usageOf(transcript) : undefined,
    },
  ],
  fail: (error) => [openai.error(error)],
});

// The fields of a transcription or translation, and the SpeechRequest that they ask for.

import * as z from "zod";
import type { SpeechRequest } from "../../engine/frontend/transcriber.ts";
import { ignored, list, optional, refused } from "../common/fields.ts";
import { priorityField } from "../common/priority.ts";
import { invalid } from "../http/api-error.ts";
import { ignoredIf } from "../http/ignored-fields.ts";
import { LIMITS } from "../http/limits.ts";
import { SpooledFile } from "../http/spool.ts";

/** In a form all is text, spelt as the client's language prints it. */
const WORDS = new Map<string, unknown>([
  ["true", true],
  ["false", false],
  ...["", "null", "none", "undefined"].map((word) => [word, null] as const),
]);

/** Of a repeated field, the last counts, as in vLLM. */
const last = (value: unknown): unknown => (Array.isArray(value) ? value.at(-1) : value);

function scalarOf(sent: unknown): unknown {
  const value = last(sent);
  if (typeof value !== "string") return value;
  const text = value.trim();
  if (WORDS.has(text.toLowerCase())) return WORDS.get(text.toLowerCase());
  return Number.isFinite(Number(text)) ? Number(text) : text;
}

/** Some clients put a whole list in one field, with commas or as JSON. */
const itemsOf = (value: unknown): unknown =>
  [value ?? []]
    .flat()
    .flatMap((text) => String(text).match(/[^\s,"'[\]]+/g) ?? [])
    .filter((item) => scalarOf(item) !== null);

const read = <Schema extends z.ZodType>(how: (value: unknown) => unknown, schema: Schema) =>
  z.preprocess(how, schema).optional();
const text = read(last, optional(z.string()));
const scalar = <Schema extends z.ZodType>(schema: Schema) => read(scalarOf, optional(schema));
const flag = read(
  (value) => ({ 0: false, 1: true })[scalarOf(value) as 0 | 1] ?? scalarOf(value),
  optional(z.boolean()),
);
const unsupported = (advice: string, ...harmless: unknown[]) => read(scalarOf, refused(advice, ...harmless));
const unheeded = (reason: string) => ignoredIf(ignored(reason), (value) => Boolean(scalarOf(value)));

const ONLY_TEMPERATURE = "Only temperature and seed steer the sampling of speech. Leave it out.";
const NO_BEAMS = "There is no beam search. Leave it out.";
const NO_SPEAKERS = "Speakers are not told apart. Leave it out.";

const shared = {
  file: z
    .instanceof(SpooledFile, { error: 'This field is required. Send the sound as a part named "file".' })
    .meta({ type: "string", format: "binary" }),
  model: text,
  language: scalar(z.string()).meta({
    description: "The spoken language's code or English name. By default it is detected.",
  }),
  languages: read(itemsOf, optional(z.array(z.string()).max(1, "Name one language, or none to have it detected"))),
  prompt: text,
  hotwords: text.meta({ description: "Added to the prompt." }),
  keywords: read((value) => [value ?? []].flat().filter(Boolean), optional(list(z.string(), LIMITS.formFields))).meta({
    description: "Added to the prompt.",
  }),
  response_format: scalar(z.enum(["json", "text", "verbose_json", "srt", "vtt"])),
  timestamp_granularities: read(itemsOf, optional(list(z.enum(["word", "segment"]), LIMITS.formFields))),
  temperature: scalar(z.number().min(0).max(2)),
  seed: scalar(z.number().refine(Number.isInteger, "Expected a whole number.")),
  max_completion_tokens: scalar(z.int().min(1)),
  stream: flag,
  stream_include_usage: flag,
  priority: priorityField,
  chunking_strategy: z.unknown().meta({ description: "Ignored." }).optional(),
  stream_continuous_usage_stats: unheeded("The usage comes at the end."),
  watermarking: unheeded("There is no watermark."),
  vllm_xargs: unheeded("There are no plugins."),
  include: read(itemsOf, refused("Ask for verbose_json, which has each segment's avg_logprob.")),
  known_speaker_names: unsupported(NO_SPEAKERS),
  known_speaker_references: unsupported(NO_SPEAKERS),
  top_p: unsupported(ONLY_TEMPERATURE, 1),
  top_k: unsupported(ONLY_TEMPERATURE, 0, -1),
  min_p: unsupported(ONLY_TEMPERATURE, 0),
  frequency_penalty: unsupported(ONLY_TEMPERATURE, 0),
  presence_penalty: unsupported(ONLY_TEMPERATURE, 0),
  repetition_penalty: unsupported(ONLY_TEMPERATURE, 1),
  use_beam_search: unsupported(NO_BEAMS, false, 0),
  n: unsupported(NO_BEAMS, 1),
  length_penalty: unsupported(NO_BEAMS, 1),
};

export const TranscriptionBody = z
  .object({ ...shared, to_language: unsupported("For English, use /v1/audio/translations.") })
  .meta({ id: "TranscriptionRequest" });

export const TranslationBody = z
  .object({
    ...shared,
    to_language: unsupported("Speech is translated only into English.", "en", "english", "English"),
  })
  .meta({ id: "TranslationRequest" });

export type AudioBody = z.output<typeof TranscriptionBody>;

/** All of the request but its sound. Throws a 400 for fields that do not go together. */
export function settingsOf(body: AudioBody, task: SpeechRequest["task"]): Omit<SpeechRequest, "sound"> {
  const { response_format: format = "json" } = body;
  const wordTimes = body.timestamp_granularities?.includes("word") ?? false;
  if (wordTimes && format !== "verbose_json") {
    throw invalid(["timestamp_granularities"], `${format} has no word times. Set response_format to verbose_json.`);
  }
  if (body.stream && format !== "json" && format !== "text") {
    throw invalid(["stream"], `A stream has only the text, and cannot be ${format}. Leave out one of the two.`);
  }
  return {
    task,
    language: body.language ?? body.languages?.[0],
    prompt: [body.prompt, body.hotwords, body.keywords?.join(", ")].filter(Boolean).join(" ") || undefined,
    temperature: body.temperature,
    seed: body.seed,
    maxTokens: body.max_completion_tokens,
    wordTimes,
  };
}

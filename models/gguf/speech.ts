// Reads from a GGUF's keys, and from a checkpoint's generation config, how a speech model is decoded.

import { join } from "node:path";
import type { JsonObject } from "../../common/json.ts";
import type { AlignmentHead, SpeechShape } from "../../ffi/speech.ts";
import { JsonFields, parseJsonFields, readJsonFields } from "../files/json-fields.ts";
import { SPEECH_KEYS, type Speech } from "../metadata/speech.ts";
import type { GgufHeader } from "./read.ts";

/** Undefined for any other model. The generation config in `folder` is laid over the file's own copy. */
export function readSpeech(
  path: string,
  { metadata }: Pick<GgufHeader, "metadata">,
  folder?: string,
): Speech | undefined {
  if (!metadata.has(SPEECH_KEYS.shape)) return undefined;
  const stored = (key: string): JsonFields => parseJsonFields(String(metadata.get(key)), `${key} in ${path}`);
  const sizes = stored(SPEECH_KEYS.shape);
  const shape: SpeechShape = {
    bands: sizes.size("bands"),
    width: sizes.size("width"),
    heads: sizes.size("heads"),
    encoderLayers: sizes.size("encoderLayers"),
    decoderLayers: sizes.size("decoderLayers"),
    soundPositions: sizes.size("soundPositions"),
    textPositions: sizes.size("textPositions"),
    vocabularySize: sizes.size("vocabularySize"),
  };
  const made = stored(SPEECH_KEYS.generation);
  if (folder === undefined) return describeSpeech(shape, made);
  const edited = readJsonFields(join(folder, "generation_config.json"));
  return describeSpeech(shape, laidOver(made.json, edited));
}

/** Transformers saves a setting that it lacks as null. */
export function laidOver(base: JsonObject, { json, origin }: JsonFields): JsonFields {
  const given = Object.entries(json).filter(([, value]) => value !== null);
  return new JsonFields({ ...base, ...Object.fromEntries(given) }, origin);
}

export function describeSpeech(shape: SpeechShape, generation: JsonFields): Speech {
  const isToken = (value: unknown): value is number => isBelow(value, shape.vocabularySize);
  const token = (fields: JsonFields, key: string): number => {
    const [value] = [fields.get(key)].flat();
    if (!isToken(value)) throw fields.fault(key, "one of the model's tokens");
    return value;
  };
  const [languages, tasks] = [generation.section("lang_to_id"), generation.section("task_to_id")];
  const codes = Object.keys(languages.json).map((key) => [key.replace(/[<|>]/g, ""), token(languages, key)]);
  const isMultilingual = generation.flag("is_multilingual");
  if (isMultilingual && codes.length === 0) throw generation.fault("lang_to_id", "a token for each language");
  const noTimes = token(generation, "no_timestamps_token_id");
  return {
    shape,
    tokens: {
      start: token(generation, "decoder_start_token_id"),
      end: token(generation, "eos_token_id"),
      previous: token(generation, "prev_sot_token_id"),
      noSpeech: noTimes - 1,
      noTimes,
    },
    ...(isMultilingual && {
      multilingual: {
        languages: Object.fromEntries(codes),
        transcribe: token(tasks, "transcribe"),
        translate: token(tasks, "translate"),
        usualLanguage: generation.string("language")?.replace(/[<|>]/g, ""),
      },
    }),
    suppressed: (generation.list("suppress_tokens") ?? []).filter(isToken),
    latestStart: Math.max(0, generation.number("max_initial_timestamp_index") ?? shape.soundPositions),
    alignmentHeads: alignmentHeads(shape, generation),
  };
}

function isBelow(value: unknown, limit: number): boolean {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value < limit;
}

/** A distilled model may still list its teacher's heads, none of which can then be trusted. */
function alignmentHeads({ decoderLayers, heads }: SpeechShape, generation: JsonFields): AlignmentHead[] {
  const listed: readonly unknown[] = generation.list("alignment_heads") ?? [];
  const isHead = (pair: unknown): pair is AlignmentHead =>
    Array.isArray(pair) && pair.length === 2 && isBelow(pair[0], decoderLayers) && isBelow(pair[1], heads);
  return listed.every(isHead) ? [...listed] : [];
}

// POST /v1/audio/transcriptions and /v1/audio/translations.

import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { SpeechRequest, Transcriber } from "../../engine/frontend/transcriber.ts";
import type { Caller } from "../../engine/inputs/caller.ts";
import { SoundDecoders } from "../../engine/inputs/sound/decoders.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { findModel } from "../common/find-model.ts";
import { invalid, type Path, quoted, respelling } from "../http/api-error.ts";
import type { FormRules } from "../http/form-body.ts";
import { RequestMemory } from "../http/request-memory.ts";
import { type AppOptions, type Route, route } from "../http/route.ts";
import { Streamed } from "../http/sse.ts";
import { openai } from "../openai/dialect.ts";
import { soundLimits } from "./limits.ts";
import { AudioEvent, AudioReply, replyOf, TEXT_TYPES, transcriptEncoder } from "./reply.ts";
import { settingsOf, TranscriptionBody, TranslationBody } from "./request.ts";
import { Transcript } from "./transcript.ts";

const TASKS = {
  transcribe: { path: "/v1/audio/transcriptions", summary: "Speech as text", body: TranscriptionBody },
  translate: { path: "/v1/audio/translations", summary: "Speech as English text", body: TranslationBody },
};

const SPELLINGS: Readonly<Record<string, string>> = {
  sound: "file",
  task: "model",
  maxTokens: "max_completion_tokens",
  wordTimes: "timestamp_granularities",
};
const spell = ([field]: Refusal["field"]): Path => (field === undefined ? [] : [SPELLINGS[field] ?? field]);

/** A request that names no model gets the first that can transcribe. */
function usualName(models: readonly ServedModel[]): string {
  const usual = models.find((model) => model.transcriber)?.names[0];
  if (usual !== undefined) return usual;
  throw invalid(["model"], "This server has no model that can transcribe. Serve one, such as openai/whisper-small.");
}

function findTranscriber(
  models: readonly ServedModel[],
  asked: string | undefined,
  caller: Caller,
): { name: string; transcriber: Transcriber } {
  const usual = usualName(models);
  const { model, name } = findModel(models, asked ?? usual, caller);
  if (!model.transcriber) throw invalid(["model"], `${quoted(name)} cannot transcribe. Use ${quoted(usual)}.`);
  return { name, transcriber: model.transcriber };
}

export function audioRoutes({ models, catalogue }: AppOptions): Route[] {
  const limits = soundLimits(catalogue || models.some((model) => model.transcriber) ? process.env : {});
  const decoders = new SoundDecoders(limits.seconds, limits.decoders);
  const form: FormRules = {
    disk: new RequestMemory(limits.diskBytes),
    mostFileBytes: limits.fileBytes,
    advice: "Compress it, send it in parts, or raise the server's VLLM_MAX_AUDIO_CLIP_FILESIZE_MB.",
    check: () => void usualName(models),
  };
  const routeFor = (task: SpeechRequest["task"]): Route =>
    route({
      method: "POST",
      ...TASKS[task],
      dialect: openai,
      form,
      answer: AudioReply,
      otherTypes: Object.values(TEXT_TYPES),
      stream: { event: AudioEvent, framing: "data" },
      async handle(body, { caller, track }) {
        const { name, transcriber } = findTranscriber(models, body.model, caller);
        const settings = settingsOf(body, task);
        const transcript = await respelling(spell, async () => {
          const decoded = body.file.sibling();
          const samples = await decoders.decode(body.file, (piece) => decoded.append(piece), caller);
          body.file.close();
          return Transcript.start(transcriber, { ...settings, sound: { path: decoded.path, samples } }, caller);
        });
        track(name, transcript);
        if (body.stream) return new Streamed(transcript, transcriptEncoder(transcript, body));
        await transcript.finish();
        return replyOf(transcript, body, task);
      },
    });
  return [routeFor("transcribe"), routeFor("translate")];
}

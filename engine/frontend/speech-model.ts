// Assembles a served model that turns speech into text.

import type { Speech } from "../../models/metadata/speech.ts";
import type { EngineClient, SpeechClient } from "../client/engine-client.ts";
import { createServedModel, type ServedModel, type ServedModelOptions } from "./served-model.ts";
import { createTranscriber } from "./speech/window-transcriber.ts";

export interface SpeechModelOptions extends Pick<ServedModelOptions, "names" | "file" | "vocabulary" | "onClosed"> {
  readonly speech: Speech;
  readonly client: EngineClient & SpeechClient;
}

/** It owns the engine client. */
export function createSpeechModel(options: SpeechModelOptions): ServedModel {
  const { speech, client, vocabulary } = options;
  const chat = { defaultTemplateArguments: {}, toolStrictLevel: "auto" } as const;
  const base = createServedModel({ ...options, chatTemplate: undefined, chat });
  // Assigned and not spread, so that the state stays live.
  return Object.assign(base, {
    family: speech.multilingual ? "speech" : "speech, English only",
    generator: undefined,
    transcriber: createTranscriber({ speech, vocabulary, client, metrics: base.metrics }),
  } satisfies Partial<ServedModel>);
}

// Starts one model's engine, and builds the served model.

import { parserWarnings } from "../../engine/chat/families/parser-names.ts";
import { Supervisor } from "../../engine/client/supervisor.ts";
import type { ServedModel, ServedModelOptions } from "../../engine/frontend/served-model.ts";
import type { GgufVocabulary } from "../../engine/tokenizer/gguf-vocabulary.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { log } from "../log.ts";
import { type Allowance, engineSettings, type FetchedModel } from "./engine-settings.ts";
import { mediaSettings } from "./media-settings.ts";
import type { MemoryLedger } from "./memory-ledger.ts";
import type { ModelPlan } from "./model-plan.ts";
import type { OpenedAdapters } from "./open-adapters.ts";

export interface Opening {
  readonly plan: ModelPlan;
  readonly file: FetchedModel;
  readonly adapters: OpenedAdapters | undefined;
  readonly allowance: Allowance;
  readonly ledger: MemoryLedger;
  /** Set if the server is running already. It aborts when the server stops. */
  readonly running?: AbortSignal;
}

type Parts = Pick<ServedModelOptions, "vocabulary" | "chatTemplate" | "onClosed"> & { readonly client: Supervisor };

function whyTextOnly({ vision }: ModelFile, flag: string | undefined): string {
  if (flag) return `The server was started with ${flag}.`;
  if (vision) return "Its vision tower could not be loaded. The server's start-up log says why.";
  return "The server has no vision tower for it. If it should have one, the start-up log says what to do.";
}

async function assemble({ plan: { names, values }, file, adapters }: Opening, parts: Parts): Promise<ServedModel> {
  const { vocabulary, chatTemplate, client, onClosed } = parts;
  const { pooling, speech } = file;
  if (speech) {
    const { createSpeechModel } = await import("../../engine/frontend/speech-model.ts");
    return createSpeechModel({ names, file, speech, vocabulary, client, onClosed });
  }
  if (pooling) {
    const { createPoolingModel } = await import("../../engine/frontend/pooling-model.ts");
    const { "chat-template": template, "auto-truncate": truncates } = values;
    return createPoolingModel({ names, file, pooling, vocabulary, client, template, truncates, log, onClosed });
  }
  const { createServedModel } = await import("../../engine/frontend/served-model.ts");
  const parsers = { reasoningParser: values["reasoning-parser"], toolCallParser: values["tool-call-parser"] };
  for (const warning of parserWarnings(parsers)) log(`Warning: ${warning}`);
  const { rules, textOnly } = mediaSettings(values);
  return createServedModel({
    adapters: adapters && { ...adapters, client },
    names,
    file,
    chatTemplate,
    vocabulary,
    client,
    onClosed,
    media: rules,
    whyTextOnly: whyTextOnly(file, textOnly),
    chat: {
      ...parsers,
      defaultTemplateArguments: values["default-chat-template-kwargs"] ?? {},
      toolStrictLevel: values["tool-strict-level"] ?? "auto",
    },
  });
}

/** If it fails, it leaves nothing open. */
export async function openModel(opening: Opening): Promise<ServedModel> {
  const { plan, file, adapters, allowance, ledger, running } = opening;
  const { names, values } = plan;
  const idleMs = 1000 * (values["unload-after-idle"] ?? 0);
  const client = new Supervisor(engineSettings(file, values, allowance), {
    markers: () => vocabulary?.markers ?? [],
    log,
    unloads: idleMs > 0 ? { ms: idleMs, name: names.join(", ") } : undefined,
  });
  let [vocabulary, model]: [GgufVocabulary?, ServedModel?] = [];
  let giveBack: (() => void) | undefined;
  const onClosed = (): void => {
    vocabulary?.close();
    giveBack?.();
    giveBack = undefined;
  };
  const abort = (): void => void client.close();
  running?.addEventListener("abort", abort);
  try {
    // A file on which libllama aborts must meet the engine first, and not a server that has clients.
    const started = running && (await client.start());
    // Otherwise the rest is loaded now, so that it overlaps with the engine's own start.
    const [{ isMarkerSpelling }, { openVocabulary }] = await Promise.all([
      import("../../engine/chat/chat-format.ts"),
      import("../../engine/tokenizer/gguf-vocabulary.ts"),
      import("../../engine/frontend/served-model.ts"),
      import("../../api/app.ts"),
    ]);
    const chatTemplate = values["chat-template"] ?? file.chatTemplate;
    const isMarker = (spelling: string): boolean => isMarkerSpelling(spelling, chatTemplate);
    vocabulary = openVocabulary(file.path, isMarker, { ...file, chatTemplate });
    const { notes, hostBytes } = started ?? (await client.start());
    for (const note of notes) log(note);
    giveBack = ledger.promise(hostBytes);
    model = await assemble(opening, { vocabulary, chatTemplate, client, onClosed });
    for (const [request, converted] of adapters?.first ?? []) {
      await model.adapters?.load(request, converted);
      log(`The LoRA adapter ${request.name} is served beside ${names[0]}`);
    }
    return model;
  } catch (error) {
    await (model ?? client).close();
    onClosed();
    for (const [, converted] of adapters?.first ?? []) converted.close();
    throw error;
  } finally {
    running?.removeEventListener("abort", abort);
  }
}

// Starts each planned model's engine, and builds the served model.

import { parserWarnings } from "../../engine/chat/families/parser-names.ts";
import { Supervisor } from "../../engine/client/supervisor.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { ggufBytes } from "../../models/gguf/size.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { log } from "../log.ts";
import { type Allowance, engineSettings, type FetchedModel } from "./engine-settings.ts";
import { fetchModel, warnings } from "./fetch-model.ts";
import { budgetOfFirst, enginesBudget } from "./host-memory.ts";
import { mediaSettings } from "./media-settings.ts";
import { gpuShares, type ModelPlan } from "./model-plan.ts";
import { checkAdapterNames, type OpenedAdapters, openAdapters } from "./open-adapters.ts";

function whyTextOnly({ vision }: ModelFile, flag: string | undefined): string {
  if (flag) return `The server was started with ${flag}.`;
  if (vision) return "Its vision tower could not be loaded. The server's start-up log says why.";
  return "The server has no vision tower for it. If it should have one, the start-up log says what to do.";
}

async function openModel(
  { names, values }: ModelPlan,
  file: FetchedModel,
  allowance: Allowance,
  adapters: OpenedAdapters | undefined,
  onLoaded: (hostBytes: number) => void,
): Promise<ServedModel> {
  const client = new Supervisor(engineSettings(file, values, allowance), { markers: () => vocabulary.markers, log });

  // The rest is loaded only now, so that it overlaps with the engine's own start.
  const [{ createServedModel }, { isMarkerSpelling }, { openVocabulary }] = await Promise.all([
    import("../../engine/frontend/served-model.ts"),
    import("../../engine/chat/chat-format.ts"),
    import("../../engine/tokenizer/gguf-vocabulary.ts"),
    import("../../api/app.ts"),
  ]);
  const chatTemplate = values["chat-template"] ?? file.chatTemplate;
  const vocabulary = openVocabulary(file.path, (spelling) => isMarkerSpelling(spelling, chatTemplate), {
    ...file,
    chatTemplate,
  });
  const { notes, hostBytes } = await client.start();
  for (const note of notes) log(note);
  onLoaded(hostBytes);
  const { pooling, speech } = file;
  if (speech) {
    const { createSpeechModel } = await import("../../engine/frontend/speech-model.ts");
    return createSpeechModel({ names, file, speech, vocabulary, client });
  }
  if (pooling) {
    const { createPoolingModel } = await import("../../engine/frontend/pooling-model.ts");
    const { "chat-template": template, "auto-truncate": truncates } = values;
    return createPoolingModel({ names, file, pooling, vocabulary, client, template, truncates, log });
  }
  const parsers = { reasoningParser: values["reasoning-parser"], toolCallParser: values["tool-call-parser"] };
  for (const warning of parserWarnings(parsers)) log(`Warning: ${warning}`);
  const { rules, textOnly } = mediaSettings(values);
  const model = createServedModel({
    adapters: adapters && { ...adapters, client },
    names,
    file,
    chatTemplate,
    vocabulary,
    client,
    media: rules,
    whyTextOnly: whyTextOnly(file, textOnly),
    chat: {
      ...parsers,
      defaultTemplateArguments: values["default-chat-template-kwargs"] ?? {},
      toolStrictLevel: values["tool-strict-level"] ?? "auto",
    },
  });
  for (const [request, converted] of adapters?.first ?? []) {
    await model.adapters?.load(request, converted);
    log(`The LoRA adapter ${request.name} is served beside ${names[0]}`);
  }
  return model;
}

/**
 * Fetches every model, and then loads them in turn. A cache takes host memory only as it fills, so what an engine will
 * take is subtracted from one budget, and what it leaves of its part goes to those after it.
 */
export async function openModels(plans: readonly ModelPlan[]): Promise<ServedModel[]> {
  for (const warning of new Set(plans.flatMap(({ values }) => warnings(values)))) log(`Warning: ${warning}`);
  checkAdapterNames(plans);
  const fetched = [];
  for (const plan of plans) {
    const file = await fetchModel(plan);
    const paths = [file.path, file.vision?.path, file.speculation?.draft].filter((path) => path !== undefined);
    fetched.push({ plan, file, bytes: paths.reduce((sum, path) => sum + ggufBytes(path), 0) });
  }
  const adapters = new Map<ModelPlan, OpenedAdapters | undefined>();
  for (const each of fetched) {
    const opened = await openAdapters(each, fetched);
    adapters.set(each.plan, opened);
    each.bytes += opened?.roomBytes ?? 0;
  }
  // Encoders go first: they have no cache that would grow into whatever is free.
  const hasCache = ({ pooling, speech }: ModelFile): number => Number(pooling?.streams ?? !speech);
  fetched.sort((a, b) => hasCache(a.file) - hasCache(b.file) || b.bytes - a.bytes);
  const sizes = fetched.map(({ bytes }) => bytes);
  const shares = gpuShares(sizes);
  let budget = enginesBudget();
  const models: ServedModel[] = [];
  for (const [turn, { plan, file }] of fetched.entries()) {
    if (plans.length > 1) log(`Loading ${plan.source}`);
    const own = adapters.get(plan);
    const allowance = {
      adapterBytes: own?.roomBytes,
      defaultGpuShare: shares[turn],
      hostMemoryBytes: budgetOfFirst(budget, sizes.slice(turn)),
    };
    models[plans.indexOf(plan)] = await openModel(plan, file, allowance, own, (hostBytes) => {
      budget -= hostBytes;
    });
  }
  return models;
}

// Resolves each planned model to a GGUF file, starts its engine, and builds the served model.

import { SetupError } from "../../common/setup-error.ts";
import { parserWarnings } from "../../engine/chat/families/parser-names.ts";
import { Supervisor } from "../../engine/client/supervisor.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { withSettings } from "../../engine/inputs/images/settings.ts";
import { ggufBytes } from "../../models/gguf/size.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { resolveModel } from "../../models/resolve.ts";
import { mediaFlags } from "../flags/media-flags.ts";
import { chatFlags } from "../flags/model-flags.ts";
import { ignoredFlags } from "../flags/vllm-flags.ts";
import { log } from "../log.ts";
import { type Allowance, engineSettings, type FetchedModel } from "./engine-settings.ts";
import { budgetOfFirst, enginesBudget } from "./host-memory.ts";
import { mediaSettings } from "./media-settings.ts";
import { gpuShares, type ModelPlan, type ModelValues } from "./model-plan.ts";
import { checkAdapterNames, type OpenedAdapters, openAdapters } from "./open-adapters.ts";
import { resolveSpeculation } from "./resolve-speculation.ts";

function warnings(values: ModelValues): string[] {
  const ignored = Object.keys(values).filter((name) => name in ignoredFlags);
  if (values["enable-auto-tool-choice"] === false) ignored.push("no-enable-auto-tool-choice");
  const { "pipeline-parallel-size": stages, "data-parallel-size": ranks, "enable-expert-parallel": experts } = values;
  const policy = values["scheduling-policy"] ?? "fcfs";
  if (!["fcfs", "priority"].includes(policy)) ignored.push(`scheduling-policy ${JSON.stringify(policy)}`);
  if (stages === 1) ignored.push("pipeline-parallel-size");
  if (!experts || (ranks ?? 1) === 1) {
    if (ranks !== undefined) ignored.push("data-parallel-size");
    if (experts) ignored.push("enable-expert-parallel");
  }
  return [
    ...ignored.map((name) => `--${name} has no effect`),
    ...(values["speculative-config"]?.warnings ?? []),
    ...mediaSettings(values).warnings,
  ];
}

/** The flags that mean nothing to a model that embeds, reranks or transcribes. */
function idleFlags({ pooling, speech }: ModelFile): string[] {
  if (!pooling && !speech) return ["auto-truncate"];
  return [
    ...(speech ? ["auto-truncate"] : []),
    ...Object.keys(chatFlags).filter((flag) => flag !== "chat-template" || pooling?.mode !== "rank"),
    ...["kv-cache-dtype", "enable-prefix-caching", "swap-space", "speculative-config"],
    ...["generation-config", "override-generation-config"],
    ...(pooling?.streams ? [] : ["kv-cache-tokens", "gpu-memory-utilization"]),
    ...(speech ? ["max-model-len", "max-num-seqs", "max-num-batched-tokens", "paged-attention"] : []),
    ...(speech ? ["tensor-parallel-size"] : []),
  ];
}

async function fetchModel({ source, values }: ModelPlan): Promise<FetchedModel> {
  const {
    revision,
    quantization,
    "hf-overrides": hfOverrides,
    runner,
    "hf-token": token,
    "download-dir": cache,
  } = values;
  const { textOnly, processorArguments } = mediaSettings(values);
  const file = await resolveModel(source, {
    revision,
    quantization,
    hfOverrides,
    token,
    cache,
    textOnly: !!textOnly,
    withHead: values["speculative-config"]?.speculation?.head,
    log,
  });
  const vision =
    file.vision &&
    withSettings(file.vision, processorArguments, (fault) =>
      log(`Warning: a setting in --mm-processor-kwargs has no effect. ${fault}`),
    );
  if (runner === (file.pooling ? "generate" : "pooling")) {
    const nature = file.pooling
      ? "embeds or reranks"
      : `${file.speech ? "transcribes" : "generates text"} and declares no pooling`;
    throw new SetupError(`--runner ${runner} does not suit ${source}, which ${nature}. Leave it out.`);
  }
  const idleMedia = vision ? [] : Object.keys(mediaFlags).filter((flag) => !textOnly?.startsWith(`--${flag}`));
  for (const flag of [...idleFlags(file), ...idleMedia])
    if (flag in values) log(`Warning: --${flag} has no effect on ${source}`);
  const own = values["generation-config"] === "vllm" ? {} : file.samplingDefaults;
  return {
    ...file,
    speculation: file.pooling || file.speech ? undefined : await resolveSpeculation(values),
    samplingDefaults: { ...own, ...values["override-generation-config"] },
    vision,
  };
}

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

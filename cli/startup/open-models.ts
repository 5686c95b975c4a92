// Resolves each planned model to a GGUF file, starts its engine, and builds the served model.

import { SetupError } from "../../common/setup-error.ts";
import { parserWarnings } from "../../engine/chat/families/parser-names.ts";
import { Supervisor } from "../../engine/client/supervisor.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import { ggufBytes } from "../../models/gguf/size.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { resolveModel } from "../../models/resolve.ts";
import { chatFlags } from "../flags/model-flags.ts";
import { ignoredFlags } from "../flags/vllm-flags.ts";
import { log } from "../log.ts";
import { engineSettings } from "./engine-settings.ts";
import { gpuShares, type ModelPlan, type ModelValues } from "./model-plan.ts";

function warnings(values: ModelValues): string[] {
  const ignored = Object.keys(values).filter((name) => name in ignoredFlags);
  if (values["enable-auto-tool-choice"] === false) ignored.push("no-enable-auto-tool-choice");
  return [...ignored.map((name) => `--${name} has no effect`), ...(values["speculative-config"]?.warnings ?? [])];
}

/** The flags that mean nothing to a model that embeds or reranks. */
function idleFlags({ pooling }: ModelFile): string[] {
  if (!pooling) return [];
  return [
    ...Object.keys(chatFlags).filter((flag) => flag !== "chat-template" || pooling.mode !== "rank"),
    ...["kv-cache-dtype", "enable-prefix-caching", "swap-space", "speculative-config"],
    ...["generation-config", "override-generation-config"],
    ...(pooling.streams ? [] : ["kv-cache-tokens", "gpu-memory-utilization"]),
  ];
}

async function fetchModel({ source, values }: ModelPlan): Promise<ModelFile> {
  if (values["hf-token"] !== undefined) process.env.HF_TOKEN = values["hf-token"];
  if (values["download-dir"] !== undefined) process.env.HF_HUB_CACHE = values["download-dir"];
  const { revision, quantization, "hf-overrides": hfOverrides, runner } = values;
  const file = await resolveModel(source, { revision, quantization, hfOverrides, log });
  if (runner === (file.pooling ? "generate" : "pooling")) {
    const nature = file.pooling ? "embeds or reranks" : "generates text and declares no pooling";
    throw new SetupError(`--runner ${runner} does not suit ${source}, which ${nature}. Leave it out.`);
  }
  for (const flag of idleFlags(file)) if (flag in values) log(`Warning: --${flag} has no effect on ${source}`);
  const own = values["generation-config"] === "vllm" ? {} : file.samplingDefaults;
  return { ...file, samplingDefaults: { ...own, ...values["override-generation-config"] } };
}

async function openModel({ names, values }: ModelPlan, file: ModelFile): Promise<ServedModel> {
  const client = new Supervisor(engineSettings(file, values), { markers: () => vocabulary.markers, log });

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
  for (const note of (await client.start()).notes) log(note);
  const { pooling } = file;
  if (pooling) {
    const { createPoolingModel } = await import("../../engine/frontend/pooling-model.ts");
    return createPoolingModel({ names, file, pooling, vocabulary, client, template: values["chat-template"], log });
  }
  const parsers = { reasoningParser: values["reasoning-parser"], toolCallParser: values["tool-call-parser"] };
  for (const warning of parserWarnings(parsers)) log(`Warning: ${warning}`);
  return createServedModel({
    names,
    file,
    chatTemplate,
    vocabulary,
    client,
    chat: {
      ...parsers,
      defaultTemplateArguments: values["default-chat-template-kwargs"] ?? {},
      toolStrictLevel: values["tool-strict-level"] ?? "auto",
    },
  });
}

/** Fetches every model, and then loads them in turn, so that each sees how much memory the ones before it left. */
export async function openModels(plans: readonly ModelPlan[]): Promise<ServedModel[]> {
  for (const warning of new Set(plans.flatMap(({ values }) => warnings(values)))) log(`Warning: ${warning}`);
  const fetched = [];
  for (const plan of plans) {
    const file = await fetchModel(plan);
    fetched.push({ plan, file, bytes: ggufBytes(file.path) });
  }
  fetched.sort((a, b) => b.bytes - a.bytes);
  const shares = gpuShares(fetched.map(({ bytes }) => bytes));
  const models: ServedModel[] = [];
  for (const [turn, { plan, file }] of fetched.entries()) {
    if (plans.length > 1) log(`Loading ${plan.source}`);
    const values = { "gpu-memory-utilization": shares[turn], ...plan.values };
    models[plans.indexOf(plan)] = await openModel({ ...plan, values }, file);
  }
  return models;
}

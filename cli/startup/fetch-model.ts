// Resolves a planned model to a GGUF file, and says which of its flags have no effect.

import { withSettings } from "../../engine/inputs/images/settings.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { resolveModel } from "../../models/resolve.ts";
import { cacheTypeWarnings } from "../flags/cache-types.ts";
import { logWarnings } from "../flags/log-flags.ts";
import { mediaFlags } from "../flags/media-flags.ts";
import { chatFlags } from "../flags/model-flags.ts";
import { ignoredFlags } from "../flags/vllm-flags.ts";
import { log } from "../log.ts";
import type { FetchedModel } from "./engine-settings.ts";
import { mediaSettings } from "./media-settings.ts";
import type { ModelPlan, ModelValues } from "./model-plan.ts";
import { checkRole, wantedPooling } from "./pooling-settings.ts";
import { resolveSpeculation, speculativeSettings } from "./resolve-speculation.ts";
import { samplingDefaults } from "./sampling-defaults.ts";

export function warnings(values: ModelValues): string[] {
  const ignored: string[] = [];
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
    ...Object.entries(values).flatMap(([name, value]) => {
      const { help } = ignoredFlags[name] ?? {};
      return help === undefined ? [] : `--${value === false ? "no-" : ""}${name} has no effect${help && `. ${help}`}`;
    }),
    ...ignored.map((name) => `--${name} has no effect`),
    ...cacheTypeWarnings(values["kv-cache-dtype"]),
    ...(speculativeSettings(values)?.warnings ?? []),
    ...(values["reasoning-config"]?.warnings ?? []),
    ...(values["pooler-config"]?.warnings ?? []),
    ...logWarnings(values),
    ...(values["structured-outputs-config"]?.warnings ?? []),
    ...(values["override-generation-config"]?.warnings ?? []),
    ...mediaSettings(values).warnings,
  ];
}

/** The flags that mean nothing to a model that embeds, reranks or transcribes. */
function idleFlags({ pooling, speech }: ModelFile): string[] {
  if (!pooling && !speech) return ["auto-truncate", "pooler-config"];
  return [
    ...(speech ? ["auto-truncate", "pooler-config"] : []),
    ...Object.keys(chatFlags).filter((flag) => flag !== "chat-template" || pooling?.mode !== "rank"),
    ...["kv-cache-dtype", "enable-prefix-caching", "swap-space", "speculative-config"],
    ...["spec-method", "spec-model", "spec-tokens"],
    ...["generation-config", "override-generation-config"],
    ...(pooling?.streams ? [] : ["kv-cache-tokens", "gpu-memory-utilization"]),
    ...(speech ? ["max-model-len", "max-num-seqs", "max-num-batched-tokens", "paged-attention"] : []),
    ...(speech ? ["tensor-parallel-size"] : []),
  ];
}

export async function fetchModel({ source, values }: ModelPlan): Promise<FetchedModel> {
  const { revision, quantization, "hf-overrides": hfOverrides, "hf-token": token, "download-dir": cache } = values;
  const { textOnly, processorArguments } = mediaSettings(values);
  const file = await resolveModel(source, {
    revision,
    quantization,
    hfOverrides,
    token,
    cache,
    textOnly: !!textOnly,
    withHead: speculativeSettings(values)?.speculation.head,
    tokenizer: { name: values.tokenizer, revision: values["tokenizer-revision"] },
    pooling: wantedPooling(values),
    log,
  });
  const vision =
    file.vision &&
    withSettings(file.vision, processorArguments, (fault) =>
      log(`Warning: a setting in --mm-processor-kwargs has no effect. ${fault}`),
    );
  checkRole(source, file, values);
  const idleMedia = vision ? [] : Object.keys(mediaFlags).filter((flag) => !textOnly?.startsWith(`--${flag}`));
  for (const flag of [...idleFlags(file), ...idleMedia])
    if (flag in values) log(`Warning: --${flag} has no effect on ${source}`);
  return {
    ...file,
    speculation: file.pooling || file.speech ? undefined : await resolveSpeculation(values),
    samplingDefaults: file.pooling || file.speech ? file.samplingDefaults : samplingDefaults(file, values, log),
    vision,
  };
}

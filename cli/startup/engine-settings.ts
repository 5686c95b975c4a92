// Turns flags into the settings that an engine process is started with.

import type { EngineSettings } from "../../engine/protocol/settings.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import { cacheTypeOf } from "../flags/cache-types.ts";
import { mediaSettings } from "./media-settings.ts";
import type { ModelValues } from "./model-plan.ts";

/** What a model may use without crowding out those that load after it. */
export type Allowance = Pick<EngineSettings, "defaultGpuShare" | "hostMemoryBytes" | "adapterBytes">;

export type FetchedModel = ModelFile & Pick<EngineSettings, "speculation">;

/** libllama's limit. */
const MOST_GPUS = 16;

/** In vLLM, data-parallel ranks are whole copies, unless expert parallelism divides the experts between them. */
export function gpusToSpreadOver(values: ModelValues): number {
  const { "tensor-parallel-size": tensor = 1, "pipeline-parallel-size": pipeline = 1 } = values;
  const data = values["enable-expert-parallel"] ? (values["data-parallel-size"] ?? 1) : 1;
  return Math.min(MOST_GPUS, tensor * pipeline * data);
}

function lower(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined || b === undefined ? (a ?? b) : Math.min(a, b);
}

export function engineSettings(
  { path, pooling, speech, vision, speculation }: FetchedModel,
  values: ModelValues,
  allowance: Allowance,
): EngineSettings {
  const swapSpace = values["swap-space"];
  return {
    ...allowance,
    path,
    pooling,
    speech,
    vision: vision && {
      path: vision.path,
      bidirectional: vision.bidirectional,
      cacheBytes: mediaSettings(values).cacheBytes,
    },
    device: values.device ?? "auto",
    gpus: values["tensor-parallel-size"] ?? 1,
    mostGpus: gpusToSpreadOver(values),
    gpuMemoryShare: values["gpu-memory-utilization"],
    threads: values.threads,
    contextLength: values["max-model-len"],
    cacheTokens: values["kv-cache-tokens"],
    cacheType: cacheTypeOf(values["kv-cache-dtype"]),
    hostCacheBytes: swapSpace === undefined ? undefined : swapSpace * 2 ** 30,
    sequences: lower(values["max-num-seqs"], values["max-num-active-seqs"]),
    batchTokens: lower(values["max-num-batched-tokens"], values["max-num-scheduled-tokens"]),
    byPriority: values["scheduling-policy"] === "priority",
    prefixCaching: values["enable-prefix-caching"] ?? true,
    speculation,
    pagedAttention: values["paged-attention"],
  };
}

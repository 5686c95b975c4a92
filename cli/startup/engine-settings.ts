// Turns flags into the settings that an engine process is started with.

import type { EngineSettings } from "../../engine/protocol/settings.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import type { ModelValues } from "./model-plan.ts";

const cacheTypes = {
  auto: "f16",
  f16: "f16",
  float16: "f16",
  bf16: "bf16",
  bfloat16: "bf16",
  f32: "f32",
  fp8: "q8_0",
  fp8_e4m3: "q8_0",
  fp8_e5m2: "q8_0",
  q8_0: "q8_0",
  q4_0: "q4_0",
} as const;

export function engineSettings({ path, pooling }: ModelFile, values: ModelValues): EngineSettings {
  const swapSpace = values["swap-space"];
  return {
    path,
    pooling,
    device: values.device ?? "auto",
    gpus: values["tensor-parallel-size"] ?? 1,
    gpuMemoryShare: values["gpu-memory-utilization"],
    threads: values.threads,
    contextLength: values["max-model-len"],
    cacheTokens: values["kv-cache-tokens"],
    cacheType: cacheTypes[values["kv-cache-dtype"] ?? "auto"],
    hostCacheBytes: swapSpace === undefined ? undefined : swapSpace * 2 ** 30,
    sequences: values["max-num-seqs"],
    batchTokens: values["max-num-batched-tokens"],
    byPriority: values["scheduling-policy"] === "priority",
    prefixCaching: values["enable-prefix-caching"] ?? true,
    speculation: values["speculative-config"]?.speculation,
    pagedAttention: values["paged-attention"],
  };
}

// Finds the GPUs, cores and free memory that the engine may use.

import { readFileSync } from "node:fs";
import { availableParallelism, freemem } from "node:os";
import { SetupError } from "../../../common/setup-error.ts";
import { type Gpu, loadGpuBackend } from "../../../ffi/devices.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import { type CpuKernels, startCpuKernels } from "./cpu-kernels.ts";
import { cpuQuota } from "./cpu-quota.ts";

export interface Machine {
  readonly gpus: readonly Gpu[];
  /** Why a GPU that was looked for cannot be used. */
  readonly obstacle?: string;
  /** Physical cores, within any container limit. */
  readonly cores: number;
  readonly cpuKernels: CpuKernels;
  /** Set if there are fewer GPUs than the flags would use. */
  readonly fewerGpus?: string;
  /** What a vision tower and a draft model take on the first GPU. */
  readonly reservedBytes?: number;
  /** The host memory that this engine may use. */
  readonly freeBytes: number;
}

/** Leaves out hyperthreads: two threads on one core slow the kernels down. */
function physicalCores(): number {
  const info = readFileSync("/proc/cpuinfo", "utf8");
  const field = (name: string): number => Number(new RegExp(`^${name}\\s*: (\\d+)`, "m").exec(info)?.[1] ?? 1);
  const cores = Math.ceil(
    (info.match(/^processor\b/gm)?.length ?? 1) / Math.max(1, field("siblings") / field("cpu cores")),
  );
  return Math.min(cores, availableParallelism());
}

export function inspectMachine(
  settings: Pick<EngineSettings, "device" | "gpus" | "mostGpus" | "restores" | "hostMemoryBytes">,
): Machine {
  const { device, gpus: needed, mostGpus = needed, restores, hostMemoryBytes: freeBytes = freemem() } = settings;
  const cpuKernels = startCpuKernels();
  // A group that has spent its quota is stopped until the next period, so a part of a core is left to the server.
  const cores = Math.max(1, Math.min(physicalCores(), Math.floor(cpuQuota())));
  const api = device === "vulkan" ? device : "cuda";
  const found = device === "cpu" || restores?.gpus === 0 ? undefined : loadGpuBackend(api);
  // A driver knows nothing of a container's limit, nor of what the other engines will take.
  const gpus = (typeof found === "object" ? found.slice(0, restores?.gpus ?? mostGpus) : []).map((gpu) =>
    gpu.sharesMemory ? { ...gpu, freeBytes: Math.min(gpu.freeBytes, freeBytes) } : gpu,
  );
  const obstacle = typeof found === "string" ? found : undefined;
  if (restores !== undefined && gpus.length < restores.gpus) {
    const cause = obstacle ?? `${api === "cuda" ? "CUDA" : "Vulkan"} sees ${gpus.length} of its ${restores.gpus}`;
    throw new SetupError(`The model has lost a GPU that it ran on: ${cause}.`);
  }
  if (gpus.length > 0 && gpus.length < needed) {
    const count = api === "cuda" ? "the number of GPUs that CUDA sees is" : "the number of Vulkan GPUs is";
    throw new SetupError(`--tensor-parallel-size is ${needed}, but ${count} ${gpus.length}.`);
  }
  if (gpus.length === 0 && device === "cuda") throw new SetupError(`--device cuda cannot be met: ${obstacle}.`);
  if (gpus.length === 0 && device === "vulkan") throw new SetupError(`--device vulkan cannot be met: ${obstacle}.`);
  if (gpus.length === 0 && needed > 1) {
    throw new SetupError(`--tensor-parallel-size ${needed} needs GPUs: ${obstacle ?? "--device is cpu"}.`);
  }
  const fewerGpus =
    mostGpus > Math.max(1, gpus.length)
      ? `Warning: -tp, -pp and -dp would spread the model over ${mostGpus} GPUs, and it has ${gpus.length}`
      : undefined;
  return { cores, cpuKernels, freeBytes, gpus, obstacle, fewerGpus };
}

/** Enough to read the logits at the speed of memory, with cores left for the server. */
export function samplingThreads({ cores }: Machine): number {
  return Math.min(8, Math.ceil(cores / 2));
}

const vulkanWarning =
  "Warning: --device vulkan has been tested only on a software driver, and not yet on a real GPU. Compare its answers with those of --device cpu";

export function describeMachine({ gpus, obstacle, cpuKernels, fewerGpus }: Machine, threads: number): string[] {
  const warnings = [...cpuKernels.warnings, ...(fewerGpus ? [fewerGpus] : [])];
  const spread = gpus.length > 1 ? " (layers are spread over them, which adds room and not speed)" : "";
  if (gpus.length > 0) {
    return [
      `Running on ${gpus.map((gpu) => gpu.name).join(", ")}${spread}`,
      ...(gpus.some((gpu) => gpu.sharesMemory)
        ? ["The GPU shares the host's memory, so both are fitted into one pool"]
        : []),
      ...(gpus[0]?.api === "vulkan" ? [vulkanWarning] : []),
      ...warnings,
    ];
  }
  const running = `Running on the CPU with ${threads} thread${threads > 1 ? "s" : ""}${obstacle ? `: ${obstacle}` : ""}`;
  return [running, `CPU kernels: ${cpuKernels.summary}`, ...warnings];
}

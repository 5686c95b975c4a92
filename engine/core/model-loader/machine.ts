// Finds the GPUs, cores and free memory that the engine may use.

import { readFileSync } from "node:fs";
import { availableParallelism, freemem } from "node:os";
import { SetupError } from "../../../common/setup-error.ts";
import { type Gpu, loadCudaBackend } from "../../../ffi/devices.ts";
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
  /** The host memory that is free now, within any container limit. */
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

export function inspectMachine({ device, gpus: wanted }: EngineSettings): Machine {
  const cpuKernels = startCpuKernels();
  const freeBytes = Math.min(freemem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  // A group that has spent its quota is stopped until the next period, so a part of a core is left to the server.
  const cores = Math.max(1, Math.min(physicalCores(), Math.floor(cpuQuota())));
  const host = { cores, cpuKernels, freeBytes };
  const found = device === "cpu" ? undefined : loadCudaBackend();
  if (typeof found === "object") {
    if (found.length >= wanted) return { ...host, gpus: found.slice(0, wanted) };
    throw new SetupError(
      `--tensor-parallel-size is ${wanted}, but the number of GPUs that CUDA sees is ${found.length}.`,
    );
  }
  if (device === "cuda") throw new SetupError(`--device cuda cannot be met: ${found}.`);
  if (wanted > 1) throw new SetupError(`--tensor-parallel-size ${wanted} needs GPUs: ${found ?? "--device is cpu"}.`);
  return { ...host, gpus: [], obstacle: found };
}

/** Enough to read the logits at the speed of memory, with cores left for the server. */
export function samplingThreads({ cores }: Machine): number {
  return Math.min(8, Math.ceil(cores / 2));
}

export function describeMachine({ gpus, obstacle, cpuKernels }: Machine, threads: number): string[] {
  const spread = gpus.length > 1 ? " (layers are spread over them, which adds room and not speed)" : "";
  if (gpus.length > 0) return [`Running on ${gpus.map((gpu) => gpu.name).join(", ")}${spread}`, ...cpuKernels.warnings];
  const running = `Running on the CPU with ${threads} thread${threads > 1 ? "s" : ""}${obstacle ? `: ${obstacle}` : ""}`;
  return [running, `CPU kernels: ${cpuKernels.summary}`, ...cpuKernels.warnings];
}

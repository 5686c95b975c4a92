import { readFileSync } from "node:fs";
import { availableParallelism, freemem } from "node:os";
import { type Gpu, loadCpuBackend, loadCudaBackend } from "../../../ffi/devices.ts";
import { SetupError } from "../../errors.ts";
import type { EngineSettings } from "../protocol.ts";

export interface Machine {
  readonly gpus: readonly Gpu[];
  readonly threads: number;
  /** The host memory that is free now, within any container limit. */
  readonly freeBytes: number;
  /** What the model will run on, and if that is not a GPU, why not. */
  readonly description: string;
}

/** With a GPU, threads only sample and run offloaded layers. */
const mostThreads = 16;

/** Two threads on one core slow the kernels down. */
function physicalCores(): number {
  const info = readFileSync("/proc/cpuinfo", "utf8");
  const field = (name: string): number => Number(new RegExp(`^${name}\\s*: (\\d+)`, "m").exec(info)?.[1] ?? 1);
  const cores = Math.ceil(
    (info.match(/^processor\b/gm)?.length ?? 1) / Math.max(1, field("siblings") / field("cpu cores")),
  );
  return Math.min(cores, availableParallelism());
}

export function inspectMachine({ device, gpus: wanted, threads }: EngineSettings): Machine {
  loadCpuBackend();
  const freeBytes = Math.min(freemem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
  const found = device === "cpu" ? undefined : loadCudaBackend();
  if (typeof found === "object") {
    if (found.length < wanted) {
      throw new SetupError(
        `--tensor-parallel-size is ${wanted}, but CUDA sees ${found.length} GPU${found.length > 1 ? "s" : ""}.`,
      );
    }
    const gpus = found.slice(0, wanted);
    const spread = wanted > 1 ? " (layers are spread over them, which adds room and not speed)" : "";
    const description = `Running on ${gpus.map((gpu) => gpu.name).join(", ")}${spread}`;
    return { gpus, threads: threads ?? Math.min(mostThreads, physicalCores()), freeBytes, description };
  }
  if (device === "cuda") throw new SetupError(`--device cuda cannot be met: ${found}.`);
  if (wanted > 1) throw new SetupError(`--tensor-parallel-size ${wanted} needs GPUs: ${found ?? "--device is cpu"}.`);
  const count = threads ?? physicalCores();
  const description = `Running on the CPU with ${count} thread${count > 1 ? "s" : ""}${found ? `: ${found}` : ""}`;
  return { gpus: [], threads: count, freeBytes, description };
}

// How much of each GPU a model may take, and what that costs the host where the two share their memory.

import type { Context } from "../../../ffi/context.ts";
import type { Gpu } from "../../../ffi/devices.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import type { Machine } from "./machine.ts";

/** For the driver's own pools and graphs, which libllama does not count. */
export const gpuReserve = 768 * 2 ** 20;
const usualShare = 0.9;

export function usableBytes(gpu: Gpu, { gpuMemoryShare, defaultGpuShare }: EngineSettings): number {
  return Math.min(gpu.freeBytes, gpu.totalBytes * (gpuMemoryShare ?? defaultGpuShare ?? usualShare));
}

/** What is taken on a GPU before the model is. */
export function reservedOn(gpu: Gpu, { gpus, reservedBytes = 0 }: Machine): number {
  return gpuReserve + (gpu === gpus[0] ? reservedBytes : 0);
}

/** What the model may take on the host and on the GPUs that share its memory, together. Undefined if none does. */
export function sharedPool({ gpus, freeBytes }: Machine, { gpuMemoryShare = 0 }: EngineSettings): number | undefined {
  // Unlike the host's own pages, a GPU's are committed at once and cannot be swapped out, so some room is kept.
  return gpus.some((gpu) => gpu.sharesMemory) ? freeBytes * Math.max(usualShare, gpuMemoryShare) : undefined;
}

/** The host memory that the GPUs take, with a model's context or before there is one. */
export function sharedBytes(machine: Machine, context?: Context): number {
  const sharing = machine.gpus.filter((gpu) => gpu.sharesMemory);
  return sharing.reduce((sum, gpu) => sum + reservedOn(gpu, machine) + (context?.bytesOn(gpu) ?? 0), 0);
}

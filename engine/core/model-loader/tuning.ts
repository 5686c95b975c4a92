// The defaults that differ between the CPU and a GPU. docs/architecture.md gives the reasons.

import type { ContextShape } from "../../../ffi/context.ts";
import type { KvCachePolicy } from "../kv-cache/kv-memory.ts";
import type { KernelTraits } from "../scheduler/cost-model.ts";
import type { Machine } from "./machine.ts";

export interface Tuning {
  readonly lookup: ContextShape["lookup"];
  /** The default `--max-num-seqs` for a hybrid or sliding-window model, which allocates a state for each slot. */
  readonly statefulSequences: number;
  readonly batch: number;
  /** The default KV cache holds two full contexts, or this many tokens if that is more, as far as memory allows. */
  readonly cells: number;
  readonly cache: Omit<KvCachePolicy, "cells" | "slots" | "prefixCaching" | "stateful" | "hostBytes">;
}

export const cpuTuning: Tuning = {
  lookup: "tables",
  statefulSequences: 8,
  batch: 512,
  cells: 32_768,
  cache: {
    idleCells: 0,
    idleSteps: 0,
    shortestSwapped: 8,
    shortestCheckpoint: 8,
    copyAdvantage: 64,
  },
};

export const gpuTuning: Tuning = {
  lookup: "mask",
  statefulSequences: 32,
  batch: 2048,
  cells: 131_072,
  cache: {
    idleCells: 4096,
    idleSteps: 256,
    shortestSwapped: 4096,
    shortestCheckpoint: 256,
    copyAdvantage: 8,
  },
};

/** Cells that no running sequence holds cost nothing here. */
export const pagedTuning: Tuning = {
  ...gpuTuning,
  lookup: "paged",
  cells: 2 ** 22,
  cache: { ...gpuTuning.cache, idleCells: Number.POSITIVE_INFINITY },
};

export function kernelTraits({ gpus, cpuKernels: { packs, hasVnni } }: Machine, { lookup }: Tuning): KernelTraits {
  // Each shape keeps its graph, but a step with drafts cannot overlap the one before it.
  if (lookup === "paged") return { tile: 16, reshapeCost: 0.1, unnoticedMs: 100, usual: { step: 0.2, token: 0.1 } };
  // After a step of another shape, CUDA has to capture its graph again.
  if (gpus.length > 0) return { tile: 16, reshapeCost: 0.5, unnoticedMs: 100, usual: { step: 1, token: 0.1 } };
  // ggml's products take far longer for two tokens than for one, and need large chunks of a prefill to be efficient.
  if (!packs) return { tile: 8, reshapeCost: 0, unnoticedMs: 100, usual: { step: 1.3, token: 0.25 } };
  return {
    tile: 8,
    reshapeCost: 0,
    unnoticedMs: 50,
    usual: hasVnni ? { step: 0.3, token: 0.1 } : { step: 0.2, token: 0.28 },
  };
}

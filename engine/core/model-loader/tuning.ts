import type { CachePolicy } from "../kv-cache/kv-memory.ts";
import type { Kernels } from "../scheduler/cost-model.ts";

/** The defaults that differ between devices. docs/architecture.md gives the reasons. */
export interface Tuning {
  /** How many run at once on a model whose every slot has a state of its own, allocated at start. */
  readonly statefulSequences: number;
  readonly batch: number;
  /** The default cache holds two full contexts, or this many tokens if that is more, as far as memory allows. */
  readonly cells: number;
  readonly kernels: Kernels;
  readonly cache: Omit<CachePolicy, "cells" | "slots" | "reuses" | "stateful" | "hostBytes">;
}

export const cpuTuning: Tuning = {
  statefulSequences: 8,
  batch: 512,
  cells: 32_768,
  kernels: { tile: 8, reshapeCost: 0, usual: { step: 1.3, token: 0.25 } },
  cache: {
    idleCells: 0,
    patience: 0,
    shortestParked: 8,
    shortestCheckpoint: 8,
    copyAdvantage: 64,
  },
};

export const gpuTuning: Tuning = {
  statefulSequences: 32,
  batch: 2048,
  cells: 131_072,
  // After a step of another shape, CUDA has to capture its graph again.
  kernels: { tile: 16, reshapeCost: 0.5, usual: { step: 1, token: 0.1 } },
  cache: {
    idleCells: 4096,
    patience: 256,
    shortestParked: 4096,
    shortestCheckpoint: 256,
    copyAdvantage: 8,
  },
};

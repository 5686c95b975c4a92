// Places a model on the paged CUDA path if that was asked for and passes its self-test, and otherwise on the stock one.

import { loadCudaKernels } from "../../../ffi/devices.ts";
import type { Model } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import type { EngineSettings } from "../../protocol/settings.ts";
import { cellRecordBytes } from "./host-memory.ts";
import type { Machine } from "./machine.ts";
import { testPagedPath } from "./paged-self-test.ts";
import { type Placed, placeOnCpu, placeOnGpus } from "./place.ts";
import { cpuTuning, gpuTuning, pagedTuning, type Tuning } from "./tuning.ts";

/** Gives what it measured, for the log. Throws a NativeError if the path is wrong. */
export type PagedTest = (model: Model) => string;

export interface Tuned extends Placed {
  readonly tuning: Tuning;
  /** What came of `--paged-attention`. */
  readonly pagedNote?: string;
}

/** Or why it cannot be. */
function placePaged(settings: EngineSettings, machine: Machine, test: PagedTest): Tuned | string {
  if (machine.gpus[0]?.api === "vulkan") return "its kernels are for CUDA, and --device is vulkan";
  if (settings.cacheType !== "f16") return `its kernel reads only an f16 cache, and this one is ${settings.cacheType}`;
  // With this, ggml runs parts of a layer on streams of their own.
  if (process.env.GGML_CUDA_GRAPH_OPT === "1") return "GGML_CUDA_GRAPH_OPT is set";
  const obstacle = loadCudaKernels();
  if (obstacle !== undefined) return obstacle;
  // The cells' records may take a quarter of the host's memory.
  const tuning = {
    ...pagedTuning,
    cells: Math.min(pagedTuning.cells, Math.floor(machine.freeBytes / 4 / cellRecordBytes)),
  };
  let measured = "";
  try {
    const placed = placeOnGpus(settings, machine, tuning, (model) => {
      measured = test(model);
    });
    return { ...placed, tuning, pagedNote: `Paged attention is on: ${measured}` };
  } catch (error) {
    if (error instanceof NativeError) return error.message;
    throw error;
  }
}

export function placeAsAsked(settings: EngineSettings, machine: Machine, test: PagedTest = testPagedPath): Tuned {
  if (machine.gpus.length === 0) {
    const pagedNote = settings.pagedAttention ? "Warning: --paged-attention has no effect on the CPU" : undefined;
    return { ...placeOnCpu(settings, machine), tuning: cpuTuning, pagedNote };
  }
  const paged = settings.pagedAttention ? placePaged(settings, machine, test) : undefined;
  if (typeof paged === "object") return paged;
  const pagedNote = paged && `Warning: paged attention is off, and ggml's is used instead: ${paged}`;
  return { ...placeOnGpus(settings, machine), tuning: gpuTuning, pagedNote };
}

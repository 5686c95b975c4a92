// What a process that only measures a model is asked, and answers.

import type { EngineSettings } from "./settings.ts";

/** The private first word of its command line. The question is the second, as JSON. */
export const estimateCommand = "__estimate";

export interface Question {
  readonly settings: EngineSettings;
  /** The size that the weights will have, which quantising makes less than their file's. */
  readonly weightBytes: number;
}

export interface Estimate {
  /** The GPUs' names. With none, the figures are for host memory. */
  readonly gpus: readonly string[];
  /** Whether the GPU's memory is the host's. The figures are then for both together. */
  readonly sharesMemory: boolean;
  readonly availableBytes: number;
  /** Beside the weights: with a full cache for `contextLength` tokens, the work buffers and the process itself. */
  readonly otherBytes: number;
  readonly towerBytes: number;
  /** Absent for a model that keeps no cache between requests. */
  readonly contextLength?: number;
  /** The longest context up to that one that fits beside all of the weights, if any does. */
  readonly longest?: number;
}

/** `unloadable` is libllama's reason for not taking the model, and `fault` one that lies in the flags or the machine. */
export type Answer = Estimate | { readonly unloadable: string } | { readonly fault: string };

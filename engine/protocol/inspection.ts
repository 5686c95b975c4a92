// What a process that only looks at the machine reports to `plumbline doctor`.

/** The private first word of its command line. The device is the second. */
export const inspectCommand = "__inspect";
/** Starts each line of JSON that it writes, since a driver may write there too. */
export const inspectionMark = "plumbline-inspection ";

export type InspectedDevice = "cpu" | "cuda" | "vulkan";

/** It is sent in parts, so that what was learnt before a crash is kept. */
export interface Inspection {
  readonly kernels?: string;
  readonly warnings?: readonly string[];
  /** The threads that a model on the CPU gets by default. */
  readonly threads?: number;
  /** In cores. Absent if there is none. */
  readonly cpuQuota?: number;
  /** The latest CUDA that NVIDIA's driver runs. */
  readonly driverCuda?: string;
  readonly gpus?: readonly { name: string; freeBytes: number; totalBytes: number; sharesMemory: boolean }[];
  /** The paths from which the device's libraries were loaded. */
  readonly libraries?: readonly string[];
  /** Why the device cannot be used, as a start would say it. */
  readonly obstacle?: string;
  /** Set if the process did not finish: how it ended, and its last words. */
  readonly crash?: string;
}

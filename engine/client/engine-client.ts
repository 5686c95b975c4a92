import type { Job, Progress } from "../protocol/job.ts";
import type { PoolingInput } from "../protocol/pooling-job.ts";
import type { RunnerStats } from "../protocol/stats.ts";

/** A running job. */
export interface Sequence {
  /**
   * The next progress, or undefined after the finish or a cancel. Rejects if the engine fails the job.
   * A sequence that nobody reads is paused, so a slow reader holds bounded memory.
   */
  next(): Promise<Progress | undefined>;
  /** Frees the job's work within a step. Safe to call at any time, and more than once. */
  cancel(): void;
}

/** The engine process, as its parent sees it. */
export interface Runner {
  readonly contextLength: number;
  /** False while the engine process is down. */
  readonly healthy: boolean;
  /** As of the last message from the engine. Never waits for a step. */
  readonly stats: RunnerStats;
  submit(job: Job): Sequence;
  close(): Promise<void>;
}

/** The engine process of a model that pools, as its parent sees it. */
export interface PoolingRunner {
  readonly contextLength: number;
  /** One result for each input, as the model left it. An abort rejects, and frees the work within a pass. */
  pool(inputs: readonly PoolingInput[], signal: AbortSignal): Promise<Float32Array[]>;
}

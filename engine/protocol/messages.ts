import type { CacheType } from "../../ffi/context.ts";
import type { Pooling } from "../../models/metadata/pooling.ts";
import type { Job, Progress } from "./job.ts";
import type { PoolingInput } from "./pooling-job.ts";
import type { EngineStats } from "./stats.ts";

export interface Speculation {
  /** The longest draft. */
  readonly tokens?: number;
  readonly shortestMatch?: number;
  readonly longestMatch?: number;
}

/** How to run a model. What is unset defaults to what suits the device and fits in its memory. */
export interface EngineSettings {
  readonly path: string;
  readonly device: "auto" | "cpu" | "cuda";
  readonly gpus: number;
  readonly gpuMemoryShare?: number;
  readonly threads?: number;
  readonly contextLength?: number;
  readonly cacheTokens?: number;
  readonly cacheType: CacheType;
  readonly hostCacheBytes?: number;
  readonly sequences?: number;
  readonly batchTokens?: number;
  readonly prefixCaching: boolean;
  readonly speculation?: Speculation;
  /** With this, the engine takes `pool` messages in place of `submit`. */
  readonly pooling?: Pooling;
}

export interface EngineFacts {
  readonly contextLength: number;
  /** Lines for the start-up log. */
  readonly notes: readonly string[];
}

export type ToEngine =
  | { readonly type: "load"; readonly settings: EngineSettings }
  /** Comes before the first job that has a grammar. */
  | { readonly type: "markers"; readonly tokens: readonly number[] }
  /** Starts a job, or carries one on from `generated` after a crash. */
  | { readonly type: "submit"; readonly id: number; readonly job: Job; readonly generated: readonly number[] }
  | { readonly type: "pool"; readonly id: number; readonly inputs: readonly PoolingInput[] }
  | { readonly type: "pause" | "resume" | "cancel"; readonly id: number };

export type Update = { readonly id: number } & (
  | { readonly progress: Progress }
  /** The result of a pooling job's next input: 32-bit floats, in base64. */
  | { readonly pooled: string }
  | { readonly failure: string }
);

export type FromEngine =
  | { readonly type: "ready"; readonly facts: EngineFacts }
  | { readonly type: "refused"; readonly reason: string }
  | { readonly type: "step"; readonly updates: readonly Update[]; readonly stats: EngineStats };

/** The first word with which the executable starts itself as an engine process. */
export const engineCommand = "__engine";

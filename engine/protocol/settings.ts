// The settings with which an engine loads a model, and what it reports once it has.

import type { CacheType } from "../../ffi/context.ts";
import type { Pooling } from "../../models/metadata/pooling.ts";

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
  /** Whether a job's `priority` orders the queue. */
  readonly byPriority?: boolean;
  readonly prefixCaching: boolean;
  readonly speculation?: Speculation;
  /** Whether a GPU should run our own attention and sampler, in place of ggml's kernel and the host's sampler. */
  readonly pagedAttention?: boolean;
  /** With this, the engine takes `pool` messages in place of `submit`. */
  readonly pooling?: Pooling;
}

export interface EngineFacts {
  readonly contextLength: number;
  /** Lines for the start-up log. */
  readonly notes: readonly string[];
}

// The settings with which an engine loads a model, and what it reports once it has.

import type { CacheType } from "../../ffi/context.ts";
import type { Pooling } from "../../models/metadata/pooling.ts";
import type { Speech } from "../../models/metadata/speech.ts";

export interface Speculation {
  /** The longest draft. */
  readonly tokens?: number;
  readonly shortestMatch?: number;
  readonly longestMatch?: number;
  /** A draft model's file. */
  readonly draft?: string;
  /** Whether the model's MTP head is to guess, if it has one. */
  readonly head?: boolean;
}

/** The host memory of an engine process apart from its model: the runtime and the vocabulary. */
export const engineBytes = 64 * 2 ** 20;

/** Where a model runs. */
export interface Seat {
  /** 0 on the CPU. */
  readonly gpus: number;
  /** How many steps of offloading from the GPUs to the CPU it needed. */
  readonly offload: number;
  readonly paged?: boolean;
  /** Whether its vision tower runs. */
  readonly sees?: boolean;
}

export interface VisionSettings {
  /** The tower's file. */
  readonly path: string;
  readonly bidirectional: boolean;
  /** Set by the engine: the most tokens that must share a forward pass. */
  readonly wholeTokens?: number;
  /** The room for encoded images. */
  readonly cacheBytes?: number;
}

/** How to run a model. What is unset defaults to what suits the device and fits in its memory. */
export interface EngineSettings {
  readonly path: string;
  /** The open files that the engine process inherits, by their paths. With these, a path is only a name. */
  readonly descriptors?: Readonly<Record<string, number>>;
  readonly device: "auto" | "cpu" | "cuda" | "vulkan";
  /** How many GPUs there must be, and how many to use if there are more. */
  readonly gpus: number;
  readonly mostGpus?: number;
  /** The share of each GPU that the operator gave, and the one that leaves room for other models. */
  readonly gpuMemoryShare?: number;
  readonly defaultGpuShare?: number;
  /** The engine's share of host memory. Default: all that is free. */
  readonly hostMemoryBytes?: number;
  /** Set after a crash: where the model ran, and must run again. */
  readonly restores?: Seat;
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
  /** With this, it takes `hear` messages. */
  readonly speech?: Speech;
  readonly vision?: VisionSettings;
  /** With this, it takes LoRA adapters, and keeps so much memory for them. */
  readonly adapterBytes?: number;
}

/** What a model that generates was given, once the defaults were fitted to its memory. */
export interface CacheFacts {
  readonly tokens: number;
  readonly type: CacheType;
  readonly prefixCaching: boolean;
  readonly swapBytes: number;
  readonly sequences: number;
  readonly batchTokens: number;
}

export interface EngineFacts {
  readonly contextLength: number;
  readonly seat: Seat;
  /** The most host memory that it will take, with full caches. */
  readonly hostBytes: number;
  /** The most tokens in a tile of an image. Absent if it reads no images. */
  readonly largestTile?: number;
  readonly cache?: CacheFacts;
  /** Lines for the start-up log. */
  readonly notes: readonly string[];
}

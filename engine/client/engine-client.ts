// What the server process sees of an engine process. The supervisor implements it.

import type { AdapterFile, Job, Progress } from "../protocol/job.ts";
import type { Order } from "../protocol/messages.ts";
import type { PoolingInput } from "../protocol/pooling-job.ts";
import type { EngineFacts } from "../protocol/settings.ts";
import type { SpeechJob, SpeechResult } from "../protocol/speech-job.ts";
import type { ClientStats } from "../protocol/stats.ts";

/** A running job. */
export interface SequenceHandle {
  /**
   * The next progress, or undefined after the finish or a cancel. Rejects if the engine fails the job.
   * A sequence that nobody reads is paused, so a slow reader holds bounded memory.
   */
  next(): Promise<Progress | undefined>;
  /** Frees the job's work within a step. Safe to call at any time, and more than once. */
  cancel(): void;
}

/** The engine of a model that generates. */
export interface EngineClient {
  readonly contextLength: number;
  /** The most tokens in a tile of an image. Absent if it reads no images. */
  readonly largestTile?: number;
  /** False while the engine process is down. */
  readonly healthy: boolean;
  /** Set while the engine is stopped for lack of work, which is healthy. */
  readonly idle?: boolean;
  /** As of the last message from the engine. Never waits for a step. */
  readonly stats: ClientStats;
  /** Of the latest load. */
  readonly facts?: EngineFacts;
  /** Rejects if the engine crashes first. With no engine running it does nothing, and wakes none. */
  order(order: Order): Promise<void>;
  submit(job: Job): SequenceHandle;
  close(): Promise<void>;
}

/** The engine of a model that takes LoRA adapters. */
export interface AdapterClient {
  /** Rejects if the engine cannot apply it. The file must stay as it is until the adapter is forgotten. */
  loadAdapter(path: string): Promise<AdapterFile>;
  /** Call it once none of its jobs is left. */
  forgetAdapter(file: AdapterFile): void;
}

/** The engine of a model that embeds or reranks. */
export interface PoolingClient {
  readonly contextLength: number;
  /** One raw result for each input. An abort rejects, and frees the work within a forward pass. */
  pool(inputs: readonly PoolingInput[], signal: AbortSignal): Promise<Float32Array[]>;
}

/** The engine of a model that turns speech into text. */
export interface SpeechClient {
  /** One window. An abort rejects, and frees the work within a layer or a token. */
  hear(job: SpeechJob, signal: AbortSignal): Promise<SpeechResult>;
}

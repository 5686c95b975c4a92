// Every message between the server process and an engine process.

import type { AdapterFile, Job, Progress } from "./job.ts";
import type { PoolingInput } from "./pooling-job.ts";
import type { EngineFacts, EngineSettings } from "./settings.ts";
import type { SpeechJob, SpeechResult } from "./speech-job.ts";
import type { EngineStats } from "./stats.ts";

/** `probe` runs a forward pass, unless the engine is at work already. `reset` empties the prefix cache. */
export type Order = "probe" | "reset";

export type ToEngine =
  | { readonly type: "load"; readonly settings: EngineSettings }
  /** Comes before the first job that has a grammar. */
  | { readonly type: "markers"; readonly tokens: readonly number[] }
  /** Starts a job, or carries one on from `generated` after a crash. */
  | { readonly type: "submit"; readonly id: number; readonly job: Job; readonly generated: readonly number[] }
  /** The file of one of a job's images, in base64, which the engine has asked for. */
  | { readonly type: "image"; readonly id: number; readonly digest: string; readonly file: string }
  /** Asks whether an adapter can be applied. The answer has its id. */
  | { readonly type: "adapter"; readonly file: AdapterFile }
  /** No job has this adapter, or will have. */
  | { readonly type: "forget"; readonly id: number }
  /** Carried out between two steps. Each is answered, in turn, by a step that has `obeyed`. */
  | { readonly type: "order"; readonly order: Order }
  | { readonly type: "pool"; readonly id: number; readonly inputs: readonly PoolingInput[] }
  | { readonly type: "hear"; readonly id: number; readonly job: SpeechJob }
  | { readonly type: "pause" | "resume" | "cancel"; readonly id: number };

export type Update = { readonly id: number } & (
  | { readonly progress: Progress }
  /** The result of a pooling job's next input: 32-bit floats, in base64. */
  | { readonly pooled: string }
  | { readonly speech: SpeechResult }
  /** The digest of an image that must be encoded. */
  | { readonly wants: string }
  | { readonly adapted: true }
  | { readonly failure: string }
);

export type FromEngine =
  | { readonly type: "loading"; readonly onGpu: boolean }
  | { readonly type: "ready"; readonly facts: EngineFacts }
  | { readonly type: "refused"; readonly reason: string }
  | { readonly type: "step"; readonly updates: readonly Update[]; readonly stats: EngineStats; readonly obeyed?: true };

/** The first word with which the executable starts itself as an engine process. */
export const engineCommand = "__engine";

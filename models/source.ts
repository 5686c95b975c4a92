// A model as it was published, a GGUF or a safetensors checkpoint, before any conversion.

import type { JsonObject } from "../common/json.ts";
import type { Need } from "./files/disk.ts";
import type { Log } from "./files/progress.ts";
import type { Quantization } from "./quantization.ts";

/** A GGUF model that is on disk. `name` and `revision` identify it in the cache, if it is quantised. */
export interface GgufSource {
  readonly kind: "gguf";
  readonly name: string;
  readonly revision: string;
  readonly path: string;
}

/** A safetensors checkpoint whose small files are on disk. Its weights may still be on the hub. */
export interface CheckpointSource {
  readonly kind: "checkpoint";
  readonly name: string;
  readonly revision: string;
  readonly folder: string;
  /** Brings the weights into the folder and names their files, if the disks also have the room that `later` wants. */
  fetchWeights(later: (weightBytes: number) => readonly Need[]): Promise<readonly string[]>;
}

export type Source = GgufSource | CheckpointSource;

/** What the operator asked to be done with a source. */
export interface PrepareOptions {
  readonly overrides: JsonObject;
  readonly quantization: Quantization;
  readonly log: Log;
}

// A model as it was published, a GGUF or a safetensors checkpoint, before any conversion.

import type { JsonObject } from "../common/json.ts";
import type { Reading } from "../ffi/pooler.ts";
import type { Need } from "./files/disk.ts";
import type { Log } from "./files/progress.ts";
import type { Quantization } from "./quantization.ts";

/** A GGUF model that is on disk. `name` and `revision` identify it in the cache, if it is quantised. */
export interface GgufSource {
  readonly kind: "gguf";
  readonly name: string;
  readonly revision: string;
  readonly path: string;
  /** The `mmproj` file that seems, by its name, to go with it. */
  readonly projector?: string;
  /** Where it has none: how it might get one. */
  readonly projectorAdvice?: string;
}

/** A safetensors checkpoint whose small files are on disk. Its weights may still be on the hub. */
export interface CheckpointSource {
  readonly kind: "checkpoint";
  readonly name: string;
  readonly revision: string;
  readonly folder: string;
  /** Where its tokenizer and chat template are instead. With no `key`, the tokenizer is a copy of its own. */
  readonly tokenizer?: { readonly folder: string; readonly key?: string };
  /** Whether a file is in the folder, or `fetch` can bring it. */
  has(file: string): boolean;
  /** Whether only the hub can supply a file, or say that there is none. */
  isUnfetched?(file: string): boolean;
  /** Brings files of weights into the folder, if the disks also have the room that `later` wants. */
  fetch(files: readonly string[], later: (weightBytes: number) => readonly Need[]): Promise<void>;
}

export type Source = GgufSource | CheckpointSource;

/** In place of what a model declares. */
export interface WantedPooling {
  /** Makes an embedder of a language model. */
  readonly embeds: boolean;
  readonly reads?: Reading;
  readonly activates?: boolean;
}

/** What the operator asked to be done with a source. */
export interface PrepareOptions {
  readonly overrides: JsonObject;
  readonly quantization: Quantization;
  readonly textOnly: boolean;
  readonly withHead?: boolean;
  /** A folder or repository. With no name, the revision is one of the model's own. */
  readonly tokenizer?: { readonly name?: string; readonly revision?: string };
  readonly pooling?: WantedPooling;
  /** Whether a tower that the disk refuses is an error. A server would rather start without it. */
  readonly needsTower: boolean;
  readonly log: Log;
}

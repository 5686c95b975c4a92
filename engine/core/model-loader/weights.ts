// Reads a model's weights from the files that the server holds open for the engine.

import { statSync } from "node:fs";
import { Model, type Placement, type Storage } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import { partsOf } from "../../../models/gguf/choose.ts";
import type { EngineSettings } from "../../protocol/settings.ts";

type Files = Pick<EngineSettings, "path" | "descriptors" | "speculation" | "contextLength">;

/** Paths at which the parts can be opened. `path` itself may by now name another file, or none. */
export function weightPaths({ path, descriptors }: Files): string[] {
  return partsOf(path).map((part) => (descriptors?.[part] === undefined ? part : `/proc/self/fd/${descriptors[part]}`));
}

export function weightBytes(files: Files): number {
  return weightPaths(files).reduce((sum, part) => sum + statSync(part).size, 0);
}

export function loadWeights(files: Files, placement: Placement, storage: Storage): Model {
  const lines = weightPaths(files).join("\n");
  try {
    const model = Model.load(lines, placement, storage, files.speculation?.head);
    // As in vLLM, the longest context decides for every request, since cached keys are rotated already.
    const original = model.metadata(`${model.metadata("general.architecture")}.rope.scaling.original_context_length`);
    if ((files.contextLength ?? model.trainedContext) <= Number(original)) model.useShortRope();
    return model;
  } catch (error) {
    throw error instanceof NativeError ? new NativeError(error.message.replaceAll(lines, () => files.path)) : error;
  }
}

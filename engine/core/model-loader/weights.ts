// Reads a model's weights from the files that the server holds open for the engine.

import { statSync } from "node:fs";
import { Model, type Placement, type Storage } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import { partsOf } from "../../../models/gguf/choose.ts";
import type { EngineSettings } from "../../protocol/settings.ts";

type Files = Pick<EngineSettings, "path" | "descriptors" | "vision">;

const pathOf = (descriptor: number): string => `/proc/self/fd/${descriptor}`;

/** Paths at which the parts can be opened. `path` itself may by now name another file, or none. */
export function weightPaths({ path, descriptors, vision }: Files): string[] {
  return descriptors?.slice(0, vision && -1).map(pathOf) ?? partsOf(path);
}

export function towerPath({ descriptors, vision }: Files): string | undefined {
  return vision && (descriptors?.map(pathOf).at(-1) ?? vision.path);
}

export function weightBytes(files: Files): number {
  return weightPaths(files).reduce((sum, part) => sum + statSync(part).size, 0);
}

export function loadWeights(files: Files, placement: Placement, storage: Storage): Model {
  const lines = weightPaths(files).join("\n");
  try {
    return Model.load(lines, placement, storage);
  } catch (error) {
    throw error instanceof NativeError ? new NativeError(error.message.replaceAll(lines, () => files.path)) : error;
  }
}

// The vision tower of a converted model: mmproj.gguf, beside its model.gguf. about.json says nothing of it.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { explainDiskError } from "../files/disk.ts";
import { readGgufHeader } from "../gguf/read.ts";
import { VISION_KEYS } from "../metadata/vision.ts";

export function towerPath(folder: string): string {
  return join(folder, "mmproj.gguf");
}

/** The JSON of the processor's settings that the tower was made with. Undefined if it is absent, damaged or unreadable. */
export function recordedSettings(folder: string): string | undefined {
  if (!existsSync(towerPath(folder))) return undefined;
  try {
    return readGgufHeader(towerPath(folder)).metadata.get(VISION_KEYS.settings)?.toString();
  } catch (error) {
    if (explainDiskError(error) instanceof SetupError) return undefined;
    throw error;
  }
}

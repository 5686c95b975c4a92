// Reads the settings of a checkpoint's processor, which prepares its images.

import { join } from "node:path";
import { isObject, type JsonObject } from "../../common/json.ts";
import { readJsonFields } from "../files/json-fields.ts";

/** The processor's settings over its image processor's. Undefined for a checkpoint with no image processor. */
export function readProcessorSettings(folder: string): JsonObject | undefined {
  const { image_processor: nested, ...processor } = readJsonFields(join(folder, "processor_config.json")).json;
  const images = isObject(nested) ? nested : readJsonFields(join(folder, "preprocessor_config.json")).json;
  if (Object.keys(images).length === 0) return undefined;
  const entries = [...Object.entries(images), ...Object.entries(processor)];
  const isOther = (key: string): boolean => ["video_processor", "feature_extractor", "chat_template"].includes(key);
  return Object.fromEntries(entries.filter(([key, value]) => value !== null && !isOther(key)));
}

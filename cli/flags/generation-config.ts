// Reads the value of `--override-generation-config`.

import type { ModelFile } from "../../models/metadata/model-file.ts";
import { decimal, integer, jsonObject, type Reader } from "./readers.ts";

type Defaults = ModelFile["samplingDefaults"];

const KEYS = new Map<string, [keyof Defaults, Reader<number>]>([
  ["temperature", ["temperature", decimal(0, 2)]],
  ["top_p", ["topP", decimal(0, 1)]],
  ["top_k", ["topK", (text) => (text === "-1" ? 0 : integer(0)(text))]],
  ["min_p", ["minP", decimal(0, 1)]],
  ["repetition_penalty", ["repetitionPenalty", decimal(0.01, 100)]],
  ["presence_penalty", ["presencePenalty", decimal(-2, 2)]],
  ["frequency_penalty", ["frequencyPenalty", decimal(-2, 2)]],
]);

/** Reads vLLM's `--override-generation-config`. */
export function generationConfig(text: string): Defaults {
  const entries = Object.entries(jsonObject(text)).map(([key, value]) => {
    const [name, read] = KEYS.get(key) ?? [];
    if (!read) throw new Error(`cannot set ${JSON.stringify(key)}, only ${[...KEYS.keys()].join(", ")}`);
    try {
      return [name, read(JSON.stringify(value))];
    } catch (error) {
      throw new Error(`${key} ${(error as Error).message}`);
    }
  });
  return Object.fromEntries(entries);
}

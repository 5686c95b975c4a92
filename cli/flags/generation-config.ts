// Reads the values of `--generation-config` and `--override-generation-config`.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type JsonFields, parseJsonFields } from "../../models/files/json-fields.ts";
import type { SamplingDefaults } from "../../models/metadata/model-file.ts";
import { decimal, fileText, integer, jsonObject, oneOf, path, type Reader } from "./readers.ts";

const KEYS = new Map<string, [keyof SamplingDefaults, Reader<number | boolean>]>([
  ["temperature", ["temperature", decimal(0, 2)]],
  ["top_p", ["topP", decimal(0, 1)]],
  ["top_k", ["topK", (text) => (text === "-1" ? 0 : integer(0)(text))]],
  ["min_p", ["minP", decimal(0, 1)]],
  ["repetition_penalty", ["repetitionPenalty", decimal(0.01, 100)]],
  ["presence_penalty", ["presencePenalty", decimal(-2, 2)]],
  ["frequency_penalty", ["frequencyPenalty", decimal(-2, 2)]],
  ["max_new_tokens", ["maxTokens", integer(1)]],
  ["skip_special_tokens", ["showsControlTokens", (text) => oneOf("true", "false")(text) === "false"]],
]);

export interface GenerationOverrides {
  /** A key that was null is here as undefined, and takes the model's own value away. */
  readonly defaults: SamplingDefaults;
  readonly warnings: readonly string[];
}

/** Reads vLLM's `--override-generation-config`. */
export function generationConfig(text: string): GenerationOverrides {
  const warnings: string[] = [];
  const entries = Object.entries(jsonObject(text)).flatMap(([key, value]) => {
    const [name, read] = KEYS.get(key) ?? [];
    if (!read) {
      const known = [...KEYS.keys()].join(", ");
      warnings.push(`--override-generation-config: ${JSON.stringify(key)} has no effect. It takes ${known}`);
      return [];
    }
    try {
      return [[name, value === null ? undefined : read(JSON.stringify(value))]];
    } catch (error) {
      throw new Error(`${key} ${(error as Error).message}`);
    }
  });
  return { defaults: Object.fromEntries(entries), warnings };
}

/** `auto`, `vllm`, or the generation config in a folder. The file's own path is taken too. */
export function generationSource(text: string): "auto" | "vllm" | JsonFields {
  const word = text.trim().toLowerCase();
  if (word === "auto" || word === "vllm") return word;
  const file = word.endsWith(".json") ? path(text) : join(path(text), "generation_config.json");
  if (existsSync(file)) return parseJsonFields(fileText(file), file);
  throw new Error(`must be auto, vllm or a folder with a generation_config.json, and there is no ${file}`);
}

// Reads a checkpoint's chat template, end tokens and sampling defaults.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type JsonFields, readJsonFields, readText } from "../files/json-fields.ts";
import type { Log } from "../files/progress.ts";
import { joinTemplates } from "../metadata/join-templates.ts";
import type { ModelFile, SamplingDefaults } from "../metadata/model-file.ts";
import { readSampling } from "../metadata/sampling-keys.ts";
import { readConfig } from "./config.ts";
import { TEKKEN_FILE, usesTekken } from "./files.ts";
import { tekkenTemplate } from "./tekken-template.ts";

/** Keys that no GGUF records. A value that cannot be used is passed over, so that the model still starts. */
function replyDefaults(generation: JsonFields, warn: Log): SamplingDefaults {
  function usable<T>(key: string, expected: string, is: (value: unknown) => value is T): T | undefined {
    const value = generation.get(key);
    if (value === undefined || is(value)) return value as T | undefined;
    warn(`Warning: ${generation.fault(key, expected).message} It has no effect.`);
    return undefined;
  }
  const isPenalty = (value: unknown): value is number => typeof value === "number" && Math.abs(value) <= 2;
  const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && Number(value) > 0;
  const skips = usable("skip_special_tokens", "true or false", (value) => typeof value === "boolean");
  const defaults: SamplingDefaults = {
    presencePenalty: usable("presence_penalty", "from -2 to 2", isPenalty),
    frequencyPenalty: usable("frequency_penalty", "from -2 to 2", isPenalty),
    maxTokens: usable("max_new_tokens", "a positive integer", isCount),
    showsControlTokens: skips === undefined ? undefined : !skips,
  };
  return Object.fromEntries(Object.entries(defaults).filter(([, value]) => value !== undefined));
}

/** Reads a generation_config.json. */
export function samplingDefaultsOf(generation: JsonFields, warn: Log): SamplingDefaults {
  return { ...readSampling(({ config }) => generation.number(config)), ...replyDefaults(generation, warn) };
}

export function readDefaults(folder: string, warn: Log = () => {}): Omit<ModelFile, "path"> {
  const generation = readJsonFields(join(folder, "generation_config.json"));
  // Without a generation config, Transformers and vLLM take the end tokens from the model's.
  const ends = generation.get("eos_token_id") ?? readConfig(folder, {}).get("eos_token_id") ?? [];
  return {
    samplingDefaults: samplingDefaultsOf(generation, warn),
    endTokens: [ends].flat().filter((token): token is number => Number.isInteger(token) && Number(token) >= 0),
    chatTemplate: readChatTemplate(folder),
  };
}

function jinjaTemplate(folder: string): string | undefined {
  const jinja = (file: string): string | undefined => {
    const path = join(folder, file);
    return existsSync(path) ? readText(path).replaceAll("\r\n", "\n") : undefined;
  };
  return joinTemplates(jinja("chat_template.jinja"), jinja("additional_chat_templates/tool_use.jinja"));
}

function templateIn(folder: string, file: string): string | undefined {
  return listedTemplate(readJsonFields(join(folder, file)));
}

export function readChatTemplate(folder: string): string | undefined {
  return (
    jinjaTemplate(folder) ??
    templateIn(folder, "tokenizer_config.json") ??
    templateIn(folder, "chat_template.json") ??
    (usesTekken((file) => existsSync(join(folder, file)))
      ? tekkenTemplate(readJsonFields(join(folder, TEKKEN_FILE)))
      : undefined)
  );
}

/** A processor has a template of its own, for images. As in vLLM, it gives way to the tokenizer's for tools. */
export function readProcessorTemplate(folder: string): string | undefined {
  const own =
    jinjaTemplate(folder) ?? templateIn(folder, "chat_template.json") ?? templateIn(folder, "processor_config.json");
  const other = readChatTemplate(folder);
  const showsTools = (template: string | undefined): boolean => /\btools\b/.test(template ?? "");
  return showsTools(other) && !showsTools(own) ? joinTemplates(own, other) : (own ?? other);
}

/** `chat_template` is a template, or a list such as `[{"name": "default", "template": "..."}]`. */
export function listedTemplate(file: JsonFields): string | undefined {
  if (!Array.isArray(file.get("chat_template"))) return file.string("chat_template");
  const named = new Map(file.sections("chat_template").map((item) => [item.string("name"), item.string("template")]));
  return joinTemplates(named.get("default"), named.get("tool_use"));
}

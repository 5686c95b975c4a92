// Reads sentence-transformers' list of a checkpoint's modules, and what else it declares of its inputs and labels.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { JsonObject } from "../../common/json.ts";
import { SetupError } from "../../common/setup-error.ts";
import type { Reading } from "../../ffi/pooler.ts";
import { type JsonFields, parseJsonFields, readJsonFields, readText } from "../files/json-fields.ts";
import type { Pooling, Squash } from "../metadata/pooling.ts";
import { readConfig } from "./config.ts";
import { Unsupported } from "./unsupported.ts";

export interface Module {
  /** The last part of its class: `{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}`. */
  readonly kind: string;
  readonly path: string;
}

export function readModules(folder: string): Module[] {
  const path = join(folder, "modules.json");
  const modules = existsSync(path) ? parseJsonFields(`{"modules": ${readText(path)}}`, path).sections("modules") : [];
  return modules.map((each) => ({
    kind: each.string("type")?.split(".").at(-1) ?? "",
    path: each.string("path") ?? "",
  }));
}

/** sentence-transformers' names for each mode: the value of `pooling_mode`, and the older `pooling_mode_*` flag. */
const MODES = new Map<string, Reading>([
  ["mean", "mean"],
  ["mean_tokens", "mean"],
  ["cls", "cls"],
  ["cls_token", "cls"],
  ["lasttoken", "last"],
]);

export function readPoolingMode(path: string): Reading {
  if (!existsSync(path)) throw new SetupError(`${path} is missing, though modules.json lists it. Download it.`);
  const settings = readJsonFields(path);
  const flagged = Object.keys(settings.json).filter((key) => settings.get(key) === true);
  const names = [settings.get("pooling_mode") ?? flagged.flatMap((key) => /^pooling_mode_(.+)/.exec(key)?.[1] ?? [])];
  const declared = names.flat().join(" and ");
  const mode = MODES.get(declared);
  if (!mode) throw new Unsupported(`it pools by ${declared || "nothing"}, and the engine only has mean, cls and last`);
  return mode;
}

export const WORD_LIST = "vocab.txt";

/** Old BERT checkpoints have only a list of their pieces. It is fetched and read only then. */
export function usesWordList(has: (file: string) => boolean): boolean {
  return !has("tokenizer.json") && has(WORD_LIST);
}

/** The small files that a conversion depends on, though few checkpoints have them. They are a few megabytes. */
export function encoderFiles(folder: string, has: (file: string) => boolean): string[] {
  const words = usesWordList(has) ? [WORD_LIST, ...["added_tokens.json"].filter(has)] : [];
  const isPooled = readModules(folder).some(({ kind }) => kind === "Pooling");
  return isPooled ? [...words, ...denseFiles(folder)] : words;
}

function denseFiles(folder: string): string[] {
  const dense = readModules(folder).filter(({ kind }) => kind === "Dense");
  return dense.flatMap(({ path }) => [`${path}/config.json`, `${path}/model.safetensors`]);
}

/** Transformers leaves `id2label` out if it is the default, which has two labels. */
export function readLabels(config: JsonFields): string[] {
  const names = config.section("id2label");
  const length = config.size("num_labels", Object.keys(names.json).length || 2);
  return Array.from({ length }, (_, id) => String(names.get(`${id}`) ?? `LABEL_${id}`));
}

const PROBLEMS = new Map<string | undefined, Squash>([
  ["regression", "none"],
  ["multi_label_classification", "sigmoid"],
]);

/** vLLM's rule. `activates` is false if sentence-transformers' activation is the identity. */
export function squashOf(config: JsonFields, labels: number, activates: boolean): Squash {
  const problem = config.string("problem_type");
  const usual = labels > 1 ? "softmax" : "sigmoid";
  return PROBLEMS.get(problem) ?? (activates || problem === "single_label_classification" ? usual : "none");
}

/** Adds what is read at each start, and so also reaches a model that an earlier release converted. */
export function withDeclared(pooling: Pooling, folder: string, overrides: JsonObject): Pooling {
  const { classes } = pooling;
  if (classes && classes.labels.length > 1) return pooling;
  if (classes) {
    const config = readConfig(folder, overrides);
    const labels = readLabels(config);
    const squash = squashOf(config, 1, pooling.activates);
    return { ...pooling, classes: { ...classes, ...(labels.length === 1 && { labels }), squash } };
  }
  const settings = readJsonFields(join(folder, "config_sentence_transformers.json"));
  const prompts = Object.entries(settings.section("prompts").json).map(([name, text]) => [name, String(text ?? "")]);
  const path = readModules(folder).find(({ kind }) => kind === "Pooling")?.path;
  const pooled = !path || readJsonFields(join(folder, path, "config.json")).flag("include_prompt") !== false;
  return {
    ...pooling,
    prefixes: { named: Object.fromEntries(prompts), usual: settings.string("default_prompt_name"), pooled },
  };
}

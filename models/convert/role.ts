// Decides whether a checkpoint generates, embeds or reranks, and how it pools.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { type PoolingMode, poolingTypes } from "../../ffi/pooler.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import { type JsonFields, parseJsonFields, readJsonFields, readText } from "../files/json-fields.ts";
import type { Metadata } from "../gguf/write.ts";
import { POOLING_KEYS, QWEN3_RERANKER } from "../metadata/pooling.ts";
import type { Architecture, Role } from "./architectures/architecture.ts";

export interface DeclaredRole {
  readonly role: Role;
  readonly metadata: Metadata;
  readonly notes: readonly string[];
}

/** sentence-transformers' names for each mode: the value of `pooling_mode`, and the older `pooling_mode_*` flag. */
const MODES = new Map<string, PoolingMode>([
  ["mean", "mean"],
  ["mean_tokens", "mean"],
  ["cls", "cls"],
  ["cls_token", "cls"],
  ["lasttoken", "last"],
]);

/** Whether a checkpoint generates, embeds or scores, by its class and sentence-transformers' files. */
export function readRole(folder: string, config: JsonFields, { usualPooling, ggufName }: Architecture): DeclaredRole {
  const generates: DeclaredRole = { role: { kind: "generate" }, metadata: {}, notes: [] };
  if (!usualPooling) return generates;
  const isClass = (ending: string): boolean =>
    (config.list("architectures") ?? []).some((name) => String(name).endsWith(ending));
  const keys = (mode: PoolingMode, activates: boolean): Metadata => {
    const usualLength = readJsonFields(join(folder, "sentence_bert_config.json")).number("max_seq_length");
    return {
      [`${ggufName}.pooling_type`]: { u32: poolingTypes[mode] },
      [POOLING_KEYS.activates]: activates,
      [POOLING_KEYS.usualLength]: usualLength ? { u32: usualLength } : undefined,
    };
  };
  if (isClass("ForSequenceClassification")) {
    const answers = answerTokens(folder, config);
    const prompt = config.flag("is_original_qwen3_reranker") ? QWEN3_RERANKER.prompt : undefined;
    const metadata = { ...keys("rank", usesSigmoid(folder, config)), [POOLING_KEYS.prompt]: prompt };
    return { role: { kind: "score", answers }, metadata, notes: [] };
  }
  const modules = readModules(folder);
  const pooling = modules.get("Pooling");
  if (pooling === undefined) {
    if (isClass("ForCausalLM")) return generates;
    const note = `This checkpoint declares no pooling in modules.json, so its vector is its ${usualPooling} token's, normalised.`;
    return { role: { kind: "embed" }, metadata: keys(usualPooling, true), notes: [note] };
  }
  const other = [...modules.keys()].find((kind) => !["Transformer", "Pooling", "Normalize"].includes(kind));
  if (other) throw new Unsupported(`its modules.json has a ${other} module`);
  const mode = readMode(join(folder, pooling, "config.json"));
  return { role: { kind: "embed" }, metadata: keys(mode, modules.has("Normalize")), notes: [] };
}

/** Each module's folder, by its class: `[{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]`. */
function readModules(folder: string): Map<string, string> {
  const path = join(folder, "modules.json");
  const modules = existsSync(path) ? parseJsonFields(`{"modules": ${readText(path)}}`, path).sections("modules") : [];
  return new Map(modules.map((each) => [each.string("type")?.split(".").at(-1) ?? "", each.string("path") ?? ""]));
}

function readMode(path: string): PoolingMode {
  if (!existsSync(path)) throw new SetupError(`${path} is missing, though modules.json lists it. Download it.`);
  const settings = readJsonFields(path);
  const flagged = Object.keys(settings.json).filter((key) => settings.get(key) === true);
  const names = [settings.get("pooling_mode") ?? flagged.flatMap((key) => /^pooling_mode_(.+)/.exec(key)?.[1] ?? [])];
  const declared = names.flat().join(" and ");
  const mode = MODES.get(declared);
  if (!mode) throw new Unsupported(`it pools by ${declared || "nothing"}, and the engine only has mean, cls and last`);
  return mode;
}

/** vLLM's `classifier_from_token` makes a classifier of a language model: the second token's logit less the first's. */
function answerTokens(folder: string, config: JsonFields): readonly [no: number, yes: number] | undefined {
  const words = config.list("classifier_from_token");
  if (!words) {
    const labels = config.number("num_labels") ?? (Object.keys(config.section("id2label").json).length || 2);
    if (labels === 1) return undefined;
    throw new SetupError(
      `This checkpoint is a classifier with ${labels} labels, and only one with a single score can rerank. For ` +
        'Qwen3-Reranker, add "classifier_from_token": ["no", "yes"] and "is_original_qwen3_reranker": true to --hf-overrides.',
    );
  }
  const vocabulary = readJsonFields(join(folder, "tokenizer.json")).section("model").section("vocab");
  const [no, yes, ...more] = words.map((word) => vocabulary.number(String(word)));
  if (no !== undefined && yes !== undefined && more.length === 0) return [no, yes];
  throw config.fault("classifier_from_token", 'two of the model\'s tokens, such as ["no", "yes"]');
}

/** sentence-transformers has kept a cross-encoder's activation in three places over the years. */
function usesSigmoid(folder: string, config: JsonFields): boolean {
  const name =
    readJsonFields(join(folder, "config_sentence_transformers.json")).string("activation_fn") ??
    config.section("sentence_transformers").string("activation_fn") ??
    config.string("sbert_ce_default_activation_function") ??
    "Sigmoid";
  if (!/(Sigmoid|Identity)$/.test(name)) throw new Unsupported(`its scores go through ${name}`);
  return name.endsWith("Sigmoid");
}

// Decides whether a checkpoint generates, embeds or classifies, and how it pools.

import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { activations, type PoolingMode, poolingTypes } from "../../ffi/pooler.ts";
import { readConfig } from "../checkpoint/config.ts";
import { readLabels, readModules, readPoolingMode, squashOf } from "../checkpoint/modules.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import { type JsonFields, readJsonFields } from "../files/json-fields.ts";
import type { Metadata } from "../gguf/write.ts";
import { POOLING_KEYS, QWEN3_RERANKER } from "../metadata/pooling.ts";
import type { Architecture, Role } from "./architectures/architecture.ts";
import { mapDense } from "./dense-modules.ts";
import { mapEncoderFrame } from "./tokenizer/encoder-frame.ts";

export interface DeclaredRole {
  readonly role: Role;
  readonly metadata: Metadata;
  readonly notes: readonly string[];
}

/** Whether a checkpoint generates, embeds or scores, by its class and sentence-transformers' files. */
export function readRole(
  folder: string,
  config: JsonFields,
  { usualPooling, ggufName }: Architecture,
  tokenizerFolder = folder,
): DeclaredRole {
  const generates: DeclaredRole = { role: { kind: "generate" }, metadata: {}, notes: [] };
  if (!usualPooling) return generates;
  const isClass = (ending: string): boolean =>
    (config.list("architectures") ?? []).some((name) => String(name).endsWith(ending));
  const keys = (mode: PoolingMode, activates: boolean): Metadata => {
    const usualLength = readJsonFields(join(folder, "sentence_bert_config.json")).number("max_seq_length");
    return {
      ...(ggufName === "bert" && mapEncoderFrame(tokenizerFolder, config)),
      [`${ggufName}.pooling_type`]: { u32: poolingTypes[mode] },
      [POOLING_KEYS.activates]: activates,
      [POOLING_KEYS.usualLength]: usualLength ? { u32: usualLength } : undefined,
    };
  };
  const perToken = isClass("ForTokenClassification");
  if (perToken || isClass("ForSequenceClassification")) {
    const answers = answerTokens(folder, config, tokenizerFolder);
    const [labels, activates] = [answers ? [] : readLabels(config), usesSigmoid(folder, config)];
    const metadata = {
      ...keys("rank", activates),
      [POOLING_KEYS.prompt]: config.flag("is_original_qwen3_reranker") ? QWEN3_RERANKER.prompt : undefined,
      [POOLING_KEYS.perToken]: perToken || undefined,
      ...(labels.length > 1 && {
        [`${ggufName}.classifier.output_labels`]: labels,
        [POOLING_KEYS.squash]: squashOf(config, labels.length, activates),
      }),
      ...(ggufName === "modern-bert" && modernHead(config)),
    };
    return { role: { kind: "score", answers, perToken }, metadata, notes: [] };
  }
  const modules = readModules(folder);
  const kinds = modules.map(({ kind }) => kind);
  const pooling = modules.find(({ kind }) => kind === "Pooling");
  if (pooling === undefined) {
    if (isClass("ForCausalLM")) return generates;
    const vector = usualPooling === "mean" ? "its tokens' mean" : `its ${usualPooling} token's`;
    const notes = [`This checkpoint declares no pooling in modules.json, so its vector is ${vector}, normalised.`];
    const unused = kinds.filter((kind) => kind !== "Transformer" && kind !== "Normalize");
    if (unused.length > 0) notes.push(`Its ${unused.join(" and ")} module is not applied.`);
    return { role: { kind: "embed" }, metadata: keys(usualPooling, true), notes };
  }
  const other = kinds.find((kind) => !["Transformer", "Pooling", "Dense", "Normalize"].includes(kind));
  if (other) throw new Unsupported(`its modules.json has a ${other} module`);
  if (/Dense.*Pooling|Normalize.*Dense/.test(kinds.join())) {
    throw new Unsupported("its modules.json has a Dense module that does not follow the pooling");
  }
  const mode = readPoolingMode(join(folder, pooling.path, "config.json"));
  const folders = modules.filter(({ kind }) => kind === "Dense").map(({ path }) => join(folder, path));
  const dense = mapDense(folders, ggufName);
  const metadata = { ...keys(mode, kinds.includes("Normalize")), ...dense?.metadata };
  return { role: { kind: "embed", projection: dense?.tensors }, metadata, notes: [] };
}

function modernHead(config: JsonFields): Metadata {
  const reads = config.string("classifier_pooling") ?? "cls";
  if (reads !== "cls" && reads !== "mean") throw config.fault("classifier_pooling", "cls or mean");
  const activation = config.string("classifier_activation") ?? "gelu";
  if (!activations.some((name) => name === activation)) {
    throw config.fault("classifier_activation", `one of ${activations.join(", ")}`);
  }
  return { [POOLING_KEYS.reads]: reads, [POOLING_KEYS.activation]: activation };
}

/** vLLM's `classifier_from_token` makes a classifier of a language model: the second token's logit less the first's. */
function answerTokens(
  folder: string,
  config: JsonFields,
  tokenizerFolder: string,
): readonly [no: number, yes: number] | undefined {
  const words = config.list("classifier_from_token");
  if (!words) {
    const isLanguageModel = /ForCausalLM/.test(`${readConfig(folder, {}).list("architectures")}`);
    if (!isLanguageModel || readLabels(config).length === 1) return undefined;
    throw new SetupError(
      "This checkpoint is a language model, with no classifier of its own. For Qwen3-Reranker, add " +
        '"classifier_from_token": ["no", "yes"] and "is_original_qwen3_reranker": true to --hf-overrides.',
    );
  }
  const vocabulary = readJsonFields(join(tokenizerFolder, "tokenizer.json")).section("model").section("vocab");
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
  if (!/(Sigmoid|Softmax|Identity)$/.test(name)) throw new Unsupported(`its scores go through ${name}`);
  return !name.endsWith("Identity");
}

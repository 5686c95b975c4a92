// Which of a checkpoint's files and tensors are needed.

import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { readJsonFields } from "../files/json-fields.ts";
import { Unsupported } from "./unsupported.ts";

const INDEX = "model.safetensors.index.json";
const SINGLE = "model.safetensors";
export const POOLING_FILE = "1_Pooling/config.json";

/** The small files that a conversion depends on. */
export const CONVERTED_FILES: readonly string[] = [
  "config.json",
  "hf_quant_config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  INDEX,
  "modules.json",
  POOLING_FILE,
  "sentence_bert_config.json",
  "config_sentence_transformers.json",
];

export const TEKKEN_FILE = "tekken.json";

/** Mistral's own tokenizer file is fetched and read only where there is no tokenizer.json. */
export function usesTekken(has: (file: string) => boolean): boolean {
  return !has("tokenizer.json") && has(TEKKEN_FILE);
}

/** The file that stands in for tokenizer.json, in a list that is empty if there is no need or no such file. */
export function otherTokenizerFiles(has: (file: string) => boolean): string[] {
  return has("tokenizer.json") ? [] : [TEKKEN_FILE, "tiktoken.model"].filter(has).slice(0, 1);
}

/** Mistral's own format has params.json in place of config.json, and other names for the tensors. */
export function refuseMistralFormat(has: (file: string) => boolean): void {
  if (!has("params.json") || (has("config.json") && (has(INDEX) || has(SINGLE)))) return;
  throw new Unsupported(
    "it is only in Mistral's or Meta's own format, with params.json and consolidated weights. " +
      "A copy in Transformers' format, with config.json and model.safetensors or its shards, would convert",
  );
}

/** The small files that are read at each start, so that editing one needs no new conversion. */
export const DEFAULTS_FILES: readonly string[] = [
  "generation_config.json",
  "chat_template.jinja",
  "chat_template.json",
  "additional_chat_templates/tool_use.jinja",
];

/** The small files that say how images are prepared. */
export const PROCESSOR_FILES: readonly string[] = ["preprocessor_config.json", "processor_config.json"];

const WRAPPERS = /^(model\.|language_model\.|text_model\.|backbone\.|bert\.)+/;
const TOWER = /^((visual|vision_tower|vision_model)\.)+/;
const PROJECTOR = /^(multi_modal_projector|connector|embed_vision|vision_embedder)\./;
/** Audio towers, and heads for multi-token or masked prediction. */
const UNSERVED = /^(audio_tower|embed_audio|mtp|cls)\./;

/** Attention masks, which older Transformers saved with GPT-2's weights. */
const MASKS = /^(transformer\.)?h\.\d+\.attn\.(masked_)?bias$/;

/** A tensor's name inside the text model, such as `layers.0.mlp.up_proj.weight`, whichever wrapper holds it. */
export function textName(name: string): string | undefined {
  const inner = name.replace(WRAPPERS, "");
  return [TOWER, PROJECTOR, UNSERVED, MASKS].some((kind) => kind.test(inner)) ? undefined : inner;
}

/** The name of a tensor of the vision tower, under `tower`, or of its projector. Transformers has moved both about. */
export function towerName(name: string): string | undefined {
  const inner = name.replace(WRAPPERS, "");
  if (TOWER.test(inner)) return inner.replace(TOWER, "tower.");
  if (!PROJECTOR.test(inner)) return undefined;
  return inner.replace(/^(vision_embedder|embed_vision\.multimodal_embedder)\./, "embed_vision.");
}

/**
 * The files that hold the tensors which `nameOf` has a name for: by default, the text model's.
 * `has` tells which files the checkpoint has, fetched or not.
 */
export function weightFiles(
  folder: string,
  has: (file: string) => boolean,
  nameOf: (tensor: string) => string | undefined = textName,
): string[] {
  const index = readJsonFields(join(folder, INDEX)).section("weight_map").json;
  const listed = new Set<string>();
  for (const name in index) if (nameOf(name)) listed.add(String(index[name]));
  const missing = [...listed].find((file) => !has(file));
  if (listed.size > 0 && missing === undefined) return [...listed].sort();
  // An index can outlive its shards, when a checkpoint is saved again as one file.
  if (has(SINGLE)) return [SINGLE];
  if (missing === undefined && Object.keys(index).length > 0) throw new Unsupported(`${INDEX} lists no weights for it`);
  if (missing === undefined) refuseMistralFormat(has);
  if (missing === undefined) throw new Unsupported(`it has neither ${SINGLE} nor ${INDEX}`);
  throw new SetupError(`${join(folder, missing)} is missing, though ${INDEX} lists it. Download it into that folder.`);
}

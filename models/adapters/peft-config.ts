// Reads adapter_config.json: each module's scale, and the kinds of adapter that are refused.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../../common/json.ts";
import { type JsonFields, readJsonFields } from "../files/json-fields.ts";
import { AdapterFault } from "./faults.ts";

export const [PEFT_CONFIG, PEFT_WEIGHTS] = ["adapter_config.json", "adapter_model.safetensors"];
export const [PICKLE, ADDED_TOKENS] = ["adapter_model.bin", "added_tokens.json"];

export interface PeftConfig {
  readonly trainedOn: string | undefined;
  /** The ends of the names of the weights that are adapted and are no layers, such as stacks of experts. */
  readonly parameters: readonly string[];
  /** `module` is its whole name in the model, such as `model.layers.0.self_attn.q_proj`. */
  scaleOf(module: string, rank: number): number;
}

/** Settings under which the result is not the model's own plus a low-rank product. */
const REFUSED: Readonly<Record<string, string>> = {
  use_dora: "DoRA",
  lora_bias: "a bias on B",
  modules_to_save: "whole modules",
  alora_invocation_tokens: "aLoRA",
  use_qalora: "QALoRA",
  use_bdlora: "BD-LoRA",
  arrow_config: "Arrow's routing",
  layer_replication: "repeated layers",
  trainable_token_indices: "trained tokens",
  kasa_config: "KaSA",
};

/** These change the model's weights as they start an adapter. */
const CHANGES_THE_BASE: Readonly<Record<string, string>> = {
  pissa: "PiSSA",
  olora: "OLoRA",
  corda: "CorDA",
  astra: "Astra",
  loftq: "LoftQ",
  lora_ga: "LoRA-GA",
};

const isSet = (value: Json | undefined): boolean =>
  typeof value === "object" && value !== null ? Object.keys(value).length > 0 : Boolean(value);

function refuseVariants(config: JsonFields): void {
  const type = config.string("peft_type") ?? "LORA";
  if (type.toUpperCase() !== "LORA") throw new AdapterFault(`its peft_type is ${JSON.stringify(type)}, and not LORA`);
  for (const [key, what] of Object.entries(REFUSED)) {
    if (isSet(config.get(key))) throw new AdapterFault(`it has ${what} (${key} in ${PEFT_CONFIG})`);
  }
  if ((config.string("bias") ?? "none") !== "none") throw new AdapterFault(`it trains biases (bias in ${PEFT_CONFIG})`);
  const start = String(config.get("init_lora_weights")).toLowerCase();
  const method = Object.entries(CHANGES_THE_BASE).find(([key]) => start.startsWith(key))?.[1];
  if (method === undefined) return;
  const advice = "Save it with PEFT's path_initial_model_for_weight_conversion, or merge it into the model.";
  throw new AdapterFault(`it was started by ${method} (init_lora_weights), which changes the model's weights`, advice);
}

export function readPeftConfig(folder: string): PeftConfig {
  const config = readJsonFields(join(folder, PEFT_CONFIG));
  refuseVariants(config);
  const [alphas, isStabilised] = [config.section("alpha_pattern"), config.flag("use_rslora")];
  const patterns = Object.keys(alphas.json).map((key) => {
    try {
      // As PEFT matches them: a whole name, or its last parts.
      return { pattern: new RegExp(`^(.*\\.)?(${key})$`), alpha: alphas.number(key) };
    } catch (error) {
      if (error instanceof SyntaxError) throw alphas.fault(key, "named by a regular expression");
      throw error;
    }
  });
  const usual = config.number("lora_alpha") ?? 8;
  return {
    trainedOn: config.string("base_model_name_or_path") || undefined,
    parameters: (config.list("target_parameters") ?? []).map(String),
    scaleOf: (module, rank) =>
      (patterns.find(({ pattern }) => pattern.test(module))?.alpha ?? usual) / (isStabilised ? Math.sqrt(rank) : rank),
  };
}

/** A saved tokenizer lists the model's own added tokens too. */
export function refuseAddedTokens(folder: string, vocabularySize: number): void {
  const tokens = Object.entries(readJsonFields(join(folder, ADDED_TOKENS)).json);
  const [added] = tokens.find(([, id]) => Number(id) >= vocabularySize) ?? [];
  if (added === undefined && !existsSync(join(folder, "new_embeddings.safetensors"))) return;
  throw new AdapterFault(`it has added tokens${added === undefined ? "" : `, such as ${JSON.stringify(added)}`}`);
}

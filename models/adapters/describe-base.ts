// Gives the architecture's description of the served model, which says where each of a checkpoint's weights went.

import { basename } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { readConfig, withDefaults } from "../checkpoint/config.ts";
import { Unsupported } from "../checkpoint/unsupported.ts";
import type { ModelMapping } from "../convert/architectures/architecture.ts";
import { findArchitecture } from "../convert/architectures/table.ts";
import type { Log } from "../files/progress.ts";
import type { GgufHeader } from "../gguf/read.ts";
import { AdapterFault } from "./faults.ts";
import { configOnDisk, fetchConfig } from "./find-adapter.ts";
import type { Base } from "./order.ts";
import { EMBEDDINGS } from "./pair.ts";
import type { Layout } from "./trace.ts";

/** The sizes by which rows and columns are moved, and that a tensor's shape does not show. */
const LAYOUT = /^(attention\.(head_count(_kv)?|key_length)|ssm\.(state_size|group_count|time_step_rank))$/;

/** The tables of tokens and of positions, by their names in checkpoints and in GGUF. */
const TABLES = [
  [/(^|\.)(embed_tokens|embeddings|wte|lm_head)\.weight$/, EMBEDDINGS],
  [/(^|\.)wpe\.weight$/, "position_embd.weight"],
] as const;

/** An architecture that is missing here has its adapters refused, since the trace then finds them turned. */
const TRANSPOSED: Readonly<Record<string, RegExp>> = { gpt2: /\.c_\w+\.weight$/, "gpt-oss": /\.experts\.\w+_proj$/ };

export function layoutOf({ metadata, tensors }: GgufHeader): Layout {
  const transposed = TRANSPOSED[String(metadata.get("general.architecture"))];
  return {
    shapeOf(name) {
      const [, table] = TABLES.find(([pattern]) => pattern.test(name)) ?? [];
      return tensors.find((tensor) => tensor.name === table)?.shape;
    },
    isTransposed: (name) => transposed?.test(name) ?? false,
  };
}

function describe(folder: string, { overrides }: Base, metadata: GgufHeader["metadata"]): ModelMapping {
  const written = readConfig(folder, overrides);
  const architecture = findArchitecture(written);
  const { ggufName } = architecture;
  const model = architecture.describe(withDefaults(written, architecture.defaults), { kind: "generate" });
  const differs = ([key, value]: [string, unknown]): boolean => {
    const served = metadata.get(`${ggufName}.${key}`);
    return LAYOUT.test(key) && typeof served === "number" && served !== ((value as { u32?: number })?.u32 ?? served);
  };
  const [key] = Object.entries(model.metadata).find(differs) ?? [];
  if (key === undefined && metadata.get("general.architecture") === ggufName) return model;
  throw new SetupError(`Its config.json has another ${key ?? "architecture"} than the model.`);
}

/**
 * A GGUF file has no config.json, so the one of the checkpoint that the adapter was trained on stands in. Whoever
 * converted the file, its rows are in the order that libllama's graph reads.
 */
export async function describeBase(
  base: Base,
  metadata: GgufHeader["metadata"],
  trainedOn: readonly string[],
  log: Log,
): Promise<ModelMapping> {
  const faults: string[] = [];
  const places = [
    { name: base.source, find: () => configOnDisk(base.source, base.revision) },
    ...trainedOn
      .filter((name) => !base.names.includes(name))
      .map((name) => ({ name, find: async () => configOnDisk(name) ?? (await fetchConfig(name, log)) })),
  ];
  for (const { name, find } of places) {
    try {
      const folder = await find();
      if (folder !== undefined) return describe(folder, base, metadata);
      faults.push(`${name} has no config.json.`);
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      faults.push(`${name}: ${error instanceof Unsupported ? `${error.what}.` : error.message}`);
    }
  }
  const advice = "Give the model's checkpoint as base_model_name, or convert the adapter with llama.cpp.";
  throw new AdapterFault("the layout of the model's weights is not known", `${faults.join(" ")} ${advice}`);
}

/** Copies and quantisations of a model usually keep its name inside their own. */
export function isOtherModel({ source }: Base, trainedOn: string): boolean {
  const [served, trained] = [source, basename(trainedOn)].map((name) => name.toLowerCase().replace(/[^a-z\d]/g, ""));
  return !served?.includes(trained ?? "");
}

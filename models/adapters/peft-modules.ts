// Reads the pairs of matrices in adapter_model.safetensors, by the names of the weights that they change.

import { textName } from "../checkpoint/files.ts";
import { readEntries, type Shard, type TensorEntry } from "../convert/weights/safetensors.ts";
import type { Log } from "../files/progress.ts";
import { AdapterFault } from "./faults.ts";
import { type LowRank, readFloats, transposed } from "./pair.ts";
import type { PeftConfig } from "./peft-config.ts";

/** The change to a matrix, or to each of a stack of experts. */
export type Module = LowRank | readonly LowRank[];

const HALF = /^(?:base_model\.model\.)?(.+)\.lora_(embedding_)?([AB])(?:\.default)?(?:\.weight)?$/;
/** PEFT saves a copy of the embeddings, or the head, that an adapter changes. */
const COPY = /\.base_layer\.(weight|bias)$/;
const STACKS = /\.experts(\.base_layer)?$/;

function changeOf(module: string, a: TensorEntry, b: TensorEntry, config: PeftConfig): LowRank {
  const [[rank = 0, inputs = 0], [outputs = 0]] = [a.shape, b.shape];
  const [readA, readB, scale] = [() => readFloats(a), () => readFloats(b), config.scaleOf(module, rank)];
  if (!a.name.includes(".lora_embedding_")) return { rows: outputs, columns: inputs, rank, scale, a: readA, b: readB };
  // A table of embeddings has a row for each input.
  const [turnedA, turnedB] = [() => transposed(readA(), rank), () => transposed(readB(), outputs)];
  return { rows: inputs, columns: outputs, rank, scale, a: turnedB, b: turnedA };
}

/** One slot for all stacks, since their experts are read in turn. */
let lastB: { entry: TensorEntry; values: Float32Array } | undefined;

/** A has each expert's rows together. In B, the experts' columns alternate. */
function expertChanges(name: string, a: TensorEntry, b: TensorEntry, config: PeftConfig, experts: number): LowRank[] {
  const [[ranks = 0, columns = 0], [rows = 0]] = [a.shape, b.shape];
  const rank = ranks / experts;
  if (!Number.isInteger(rank)) throw new AdapterFault(`its pair for ${name} is not for ${experts} experts`);
  const readB = (expert: number): Float32Array => {
    if (lastB?.entry !== b) lastB = { entry: b, values: readFloats(b) };
    const { values } = lastB;
    return new Float32Array(rows * rank).map((_, at) => values[at * experts + expert] ?? 0);
  };
  return Array.from({ length: experts }, (_, expert) => ({
    ...{ rows, columns, rank, scale: config.scaleOf(name, rank) },
    a: () => readFloats(a, expert, experts),
    b: () => readB(expert),
  }));
}

/** PEFT wraps a layer's experts once for each stack that it adapts, the down stack last, and names neither. */
function stackName(module: string, isPaired: boolean, { parameters }: PeftConfig): string {
  const experts = module.replace(/\.base_layer$/, "");
  const named = ["gate_up_proj", "up_proj", "down_proj"].filter((stack) =>
    parameters.some((parameter) => `.${experts}.${stack}`.endsWith(`.${parameter}`)),
  );
  if (named.length === (isPaired ? 2 : 1)) return `${experts}.${named.at(module === experts ? -1 : 0)}`;
  throw new AdapterFault(`its target_parameters do not say what ${module} changes`);
}

export function readModules(shard: Shard, config: PeftConfig, experts: number, log: Log): Map<string, Module> {
  const halves = new Map<string, Partial<Record<string, TensorEntry>>>();
  for (const entry of readEntries(shard).filter(({ name }) => !COPY.test(name))) {
    const [, module, , half = ""] = HALF.exec(entry.name) ?? [];
    if (module === undefined) throw new AdapterFault(`its tensor ${entry.name} is no part of a LoRA pair`);
    halves.set(module, { ...halves.get(module), [half]: entry });
  }
  const modules = new Map<string, Module>();
  const skipped: string[] = [];
  for (const [module, { A, B }] of halves) {
    if (!A || !B) throw new AdapterFault(`it has only one of the two matrices for ${module}`, "Save it again.");
    const isStack = STACKS.test(module);
    const isPaired = halves.has(module.replace(STACKS, ".experts.base_layer"));
    const whole = isStack ? stackName(module, isPaired, config) : `${module}.weight`;
    const name = textName(whole);
    if (name === undefined) skipped.push(module);
    else if (A.shape.length !== 2 || B.shape.length !== 2 || A.shape[0] !== B.shape[1] || A.bytes * B.bytes === 0) {
      throw new AdapterFault(`its matrices for ${module} are [${A.shape}] and [${B.shape}], which make no pair`);
    } else if (modules.has(name)) throw new AdapterFault(`it has two pairs for ${name}`, "Save one adapter alone.");
    else modules.set(name, isStack ? expertChanges(whole, A, B, config, experts) : changeOf(module, A, B, config));
  }
  if (modules.size === 0) throw new AdapterFault("it changes nothing in the language model");
  const [first] = skipped;
  if (first !== undefined) {
    log(`Warning: an adapter's modules outside the language model, such as ${JSON.stringify(first)}, are not applied`);
  }
  return modules;
}

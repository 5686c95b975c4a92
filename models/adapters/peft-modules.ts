// Reads the pairs of matrices in adapter_model.safetensors, by the names of the weights that they change.

import { textName } from "../checkpoint/files.ts";
import { valuesOf } from "../convert/tensors/floats.ts";
import { readEntries, type Shard, type TensorEntry } from "../convert/weights/safetensors.ts";
import { storedTensor } from "../convert/weights/stored-tensor.ts";
import type { Log } from "../files/progress.ts";
import { AdapterFault } from "./faults.ts";
import { type LowRank, transposed } from "./pair.ts";
import type { PeftConfig } from "./peft-config.ts";

const HALF = /^(?:base_model\.model\.)?(.+)\.lora_(embedding_)?([AB])(?:\.default)?(?:\.weight)?$/;
/** PEFT saves a copy of the embeddings, or the head, that an adapter changes. */
const COPY = /\.base_layer\.(weight|bias)$/;

function reader(entry: TensorEntry): () => Float32Array {
  const tensor = /^B?F(16|32)$/.test(entry.dtype) && storedTensor((suffix) => (suffix ? undefined : entry), []);
  if (tensor) return () => valuesOf(tensor);
  throw new AdapterFault(`its ${entry.name} is stored as ${entry.dtype}`, "Save it in F32, F16 or BF16.");
}

function changeOf(module: string, a: TensorEntry, b: TensorEntry, config: PeftConfig): LowRank {
  const [[rank = 0, inputs = 0], [outputs = 0, width]] = [a.shape, b.shape];
  if (a.shape.length !== 2 || b.shape.length !== 2 || rank !== width || rank * inputs * outputs === 0) {
    throw new AdapterFault(`its matrices for ${module} are [${a.shape}] and [${b.shape}], which make no pair`);
  }
  const [readA, readB, scale] = [reader(a), reader(b), config.scaleOf(module, rank)];
  if (!a.name.includes(".lora_embedding_")) return { rows: outputs, columns: inputs, rank, scale, a: readA, b: readB };
  // A table of embeddings has a row for each input.
  const [turnedA, turnedB] = [() => transposed(readA(), rank), () => transposed(readB(), outputs)];
  return { rows: inputs, columns: outputs, rank, scale, a: turnedB, b: turnedA };
}

export function readModules(shard: Shard, config: PeftConfig, log: Log): Map<string, LowRank> {
  const halves = new Map<string, Partial<Record<string, TensorEntry>>>();
  for (const entry of readEntries(shard).filter(({ name }) => !COPY.test(name))) {
    const [, module, , half = ""] = HALF.exec(entry.name) ?? [];
    if (module === undefined) throw new AdapterFault(`its tensor ${entry.name} is no part of a LoRA pair`);
    halves.set(module, { ...halves.get(module), [half]: entry });
  }
  const modules = new Map<string, LowRank>();
  const skipped: string[] = [];
  for (const [module, { A, B }] of halves) {
    const name = textName(`${module}.weight`);
    if (!A || !B) throw new AdapterFault(`it has only one of the two matrices for ${module}`, "Save it again.");
    if (name === undefined) skipped.push(module);
    else if (modules.has(name)) throw new AdapterFault(`it has two pairs for ${name}`, "Save one adapter alone.");
    else modules.set(name, changeOf(module, A, B, config));
  }
  if (modules.size === 0) throw new AdapterFault("it changes nothing in the language model");
  if (skipped.length > 0) {
    log(
      `Warning: ${skipped.length} modules of an adapter, such as ${skipped[0]}, are outside the language model, and are not applied`,
    );
  }
  return modules;
}

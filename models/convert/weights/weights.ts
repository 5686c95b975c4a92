// Looks up a checkpoint's weights by name, over all of its shards.

import { SetupError } from "../../../common/setup-error.ts";
import { textName } from "../../checkpoint/files.ts";
import { withScratch } from "../tensors/scratch.ts";
import type { Tensor } from "../tensors/tensor.ts";
import type { Reading } from "./reading.ts";
import { readBytes, readEntries, type Shard, type TensorEntry } from "./safetensors.ts";
import { storedTensor } from "./stored-tensor.ts";

/** A checkpoint's tensors by name, whatever their precision and shard. */
export interface Weights {
  find(name: string): Tensor | undefined;
  get(name: string): Tensor;
  /** The tensors whose names start with `prefix` and a dot. */
  under(prefix: string): Weights;
}

/** Calibration for 8- and 4-bit activations and caches, which ggml does not use, and buffers that it computes. */
const NEEDLESS =
  /\.((input|activation|output|[qkv])_(global_)?scale|(input|output|[qkv])_zero_point|inv_freq|position_ids|\w*amax)$/;

/** Only integer weights have a use for these, though others may come with them. */
const OPTIONAL = /(_zero_point|weight_shape)$/;

/** Early versions of AutoGPTQ gave every layer a bias, of zeros where the model has none. No gated layer has one. */
function dropFillerBiases(entries: Map<string, TensorEntry>): void {
  const biases = [...entries].filter(([name]) => name.endsWith(".bias") && entries.has(`${name.slice(0, -4)}qweight`));
  if (!biases.some(([name]) => /\.(gate_proj|gate_up_proj|w1)\.bias$/.test(name))) return;
  for (const [name, { shard, offset, bytes }] of biases) {
    if (withScratch(() => readBytes(shard, offset, bytes).every((byte) => byte === 0))) entries.delete(name);
  }
}

/** `unread` names the tensors that nothing has asked for: a sign of a model that differs from its architecture. */
export function openWeights(
  shards: readonly Shard[],
  blockShape: readonly number[],
  nameOf: (tensor: string) => string | undefined = textName,
  reading: Reading = {},
): { weights: Weights; unread: ReadonlySet<string> } {
  const entries = new Map<string, TensorEntry>();
  for (const shard of shards) {
    for (const entry of readEntries(shard)) {
      const name = nameOf(entry.name);
      if (name && !NEEDLESS.test(name)) entries.set(name, entry);
    }
  }
  dropFillerBiases(entries);
  const unread = new Set(entries.keys().filter((name) => !OPTIONAL.test(name)));
  const take = (name: string): TensorEntry | undefined => {
    unread.delete(name);
    const entry = entries.get(name);
    if (entry?.bytes === 0) throw new SetupError(`The checkpoint is damaged: its tensor ${entry.name} is empty.`);
    return entry;
  };
  const scope = (prefix: string): Weights => ({
    find: (name) => storedTensor(prefix + name, take, blockShape, reading),
    get(name) {
      const tensor = this.find(name);
      if (tensor) return tensor;
      throw new SetupError(`The checkpoint has no tensor ${prefix}${name}, which its config.json calls for.`);
    },
    under: (inner) => scope(`${prefix}${inner}.`),
  });
  return { weights: scope(""), unread };
}

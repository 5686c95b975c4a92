// Looks up a checkpoint's weights by name, over all of its shards.

import { SetupError } from "../../../common/setup-error.ts";
import { textName } from "../../checkpoint/files.ts";
import type { Tensor } from "../tensors/tensor.ts";
import { readEntries, type Shard, type TensorEntry } from "./safetensors.ts";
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
  /\.((input|activation|output|[qkv])_(global_)?scale|\w+_zero_point|weight_shape|inv_freq|position_ids|\w*amax)$/;

/** `unread` names the tensors that nothing has asked for: a sign of a model that differs from its architecture. */
export function openWeights(
  shards: readonly Shard[],
  blockShape: readonly number[],
  nameOf: (tensor: string) => string | undefined = textName,
): { weights: Weights; unread: ReadonlySet<string> } {
  const entries = new Map<string, TensorEntry>();
  for (const shard of shards) {
    for (const entry of readEntries(shard)) {
      const name = nameOf(entry.name);
      if (name && !NEEDLESS.test(name)) entries.set(name, entry);
    }
  }
  const unread = new Set(entries.keys());
  const take = (name: string): TensorEntry | undefined => {
    unread.delete(name);
    const entry = entries.get(name);
    if (entry?.bytes === 0) throw new SetupError(`The checkpoint is damaged: its tensor ${entry.name} is empty.`);
    return entry;
  };
  const scope = (prefix: string): Weights => ({
    find: (name) => storedTensor((suffix) => take(prefix + name + suffix), blockShape),
    get(name) {
      const tensor = this.find(name);
      if (tensor) return tensor;
      throw new SetupError(`The checkpoint has no tensor ${prefix}${name}, which its config.json calls for.`);
    },
    under: (inner) => scope(`${prefix}${inner}.`),
  });
  return { weights: scope(""), unread };
}

// An adapter's pair of matrices for one tensor of the model, and its form in a converted file.

import { decodeFloats } from "../convert/tensors/floats.ts";
import { readBytes, type TensorEntry } from "../convert/weights/safetensors.ts";
import type { GgufTensor } from "../gguf/write.ts";
import { AdapterFault } from "./faults.ts";

export const [EMBEDDINGS, HEAD] = ["token_embd.weight", "output.weight"];

/** The change to a matrix: `scale` B A, where B is [rows, rank] and A is [rank, columns]. */
export interface LowRank {
  readonly rows: number;
  readonly columns: number;
  readonly rank: number;
  readonly scale: number;
  /** Each is read when it is asked for, row after row. */
  a(): Float32Array;
  b(): Float32Array;
}

export interface Pair {
  /** The model's tensor. */
  readonly name: string;
  /** One for each of its matrices, of which a stack of experts has many. Some of those may be left as they are. */
  readonly changes: readonly (LowRank | undefined)[];
}

/** The CPU kernel's tile. The rows and columns that pad a rank are zeros. */
const RANK_STEP = 4;

/** A stored tensor's numbers, or one of their equal `parts`. */
export function readFloats({ name, dtype, shard, offset, bytes }: TensorEntry, part = 0, parts = 1): Float32Array {
  if (dtype === "F32" || dtype === "F16" || dtype === "BF16") {
    return decodeFloats(dtype, readBytes(shard, offset + (part * bytes) / parts, bytes / parts));
  }
  throw new AdapterFault(`its ${name} is stored as ${dtype}`, "Save it in F32, F16 or BF16.");
}

export function transposed(values: Float32Array, rows: number): Float32Array {
  const [result, columns] = [new Float32Array(values.length), values.length / rows];
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) result[column * rows + row] = values[row * columns + column] ?? 0;
  }
  return result;
}

/** As F16, in a matrix of `shape` whose other elements are zeros. */
function padded(name: string, values: Float32Array, width: number, scale: number, shape: number[]): Float16Array {
  const [rows = 0, columns = 0] = shape;
  const result = new Float16Array(rows * columns);
  for (let from = 0, to = 0; from < values.length; from += width, to += columns) {
    for (let at = 0; at < width; at++) result[to + at] = scale * (values[from + at] ?? 0);
  }
  if (result.every(Number.isFinite)) return result;
  throw new AdapterFault(`its weights for ${name} are not finite in F16`, "Its training may have diverged.");
}

/** A and then B, as libllama lays them out, with the scale in B. `shape` is that of the model's tensor. */
export function tensorsOf({ name, changes }: Pair, shape: readonly number[]): GgufTensor[] {
  const [rows, columns] = [shape.at(-2) ?? 1, shape.at(-1) ?? 0];
  const rank = RANK_STEP * Math.ceil(Math.max(...changes.map((change) => change?.rank ?? 0)) / RANK_STEP);
  const tensor = (suffix: string, size: number[], read: (change: LowRank) => [Float32Array, number, number]) => ({
    name: `${name}.lora_${suffix}`,
    type: "F16" as const,
    shape: [...shape.slice(0, -2), ...size],
    chunks: () =>
      changes.values().map((change) => {
        const [values, width, scale] = change ? read(change) : [new Float32Array(), 1, 1];
        return padded(name, values, width, scale, size);
      }),
  });
  const left = (suffix: string): GgufTensor => tensor(suffix, [rows, rank], (c) => [c.b(), c.rank, c.scale]);
  // Tokens are looked up in the embeddings' first matrix, and what is found is multiplied by the second.
  if (name === EMBEDDINGS)
    return [left("a"), tensor("b", [columns, rank], (c) => [transposed(c.a(), c.rank), c.rank, 1])];
  return [tensor("a", [rank, columns], (c) => [c.a(), columns, 1]), left("b")];
}

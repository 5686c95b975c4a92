// Reads a weight's scales, where each serves a tile of it: the whole matrix, a row, a group in a row, or a block.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import { elementCount } from "../../gguf/format.ts";
import { decodeFloats } from "../tensors/floats.ts";
import { E8M0 } from "../tensors/minifloats.ts";
import { columnCount, type FloatType, rowsPerMatrix } from "../tensors/tensor.ts";
import { readRows, type TensorEntry } from "./safetensors.ts";

export function floatType({ name, dtype }: TensorEntry): FloatType {
  if (dtype === "F32" || dtype === "F16" || dtype === "BF16") return dtype;
  throw new Unsupported(`${name} is stored as ${dtype}`);
}

export function misfit(weight: TensorEntry, scale: TensorEntry | undefined): Unsupported {
  const scales = scale ? `scales of ${scale.dtype} [${scale.shape}]` : "no scales";
  return new Unsupported(
    `${weight.name} is ${weight.dtype} [${weight.shape}] with ${scales}, which is no known layout`,
  );
}

export interface Tiles {
  readonly groupSize: number;
  /** How many lie side by side. */
  readonly groups: number;
  /** The row of tiles that a row of the weight is in. */
  rowOf(row: number): number;
  scales(indices: readonly number[]): Float32Array;
}

/** `shape` is the weight's once it is unpacked. Tiles at an edge may be cut, if `blockShape` declares their size. */
export function tilesOf(
  weight: TensorEntry,
  shape: readonly number[],
  scale: TensorEntry | undefined,
  blockShape: readonly number[],
): Tiles {
  if (!scale) throw misfit(weight, scale);
  const count = elementCount(scale.shape);
  const perMatrix = Math.ceil(count / elementCount(shape.slice(0, -2)));
  const [down = 1, groups = 1] = scale.shape.length === shape.length ? scale.shape.slice(-2) : [perMatrix];
  const tileExtent = (extent: number, tiles: number, declared: number = 0): number => {
    const size = [declared, extent / tiles].find(
      (size) => Number.isInteger(size) && Math.ceil(extent / size) === tiles,
    );
    if (!size) throw misfit(weight, scale);
    return size;
  };
  const height = rowsPerMatrix(shape);
  const tileRows = tileExtent(height, down, blockShape[0]);
  // A stack of experts may share a single scale.
  const rowOf = (row: number): number =>
    (Math.floor(row / height) * down + Math.floor((row % height) / tileRows)) % (count / groups);
  const type = scale.dtype === "U8" || scale.dtype === "F8_E8M0" ? undefined : floatType(scale);
  const scales = (indices: readonly number[]): Float32Array => {
    const bytes = readRows(scale, (groups * scale.bytes) / count, indices.map(rowOf));
    return type ? decodeFloats(type, bytes) : new Float32Array(bytes).map((code) => E8M0[code] as number);
  };
  return { groupSize: tileExtent(columnCount(shape), groups, blockShape[1]), groups, rowOf, scales };
}

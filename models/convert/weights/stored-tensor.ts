// Joins a weight's entries (its values and scales) into one tensor, whatever its precision.
// How checkpoints store a weight named W, by the suffixes of its entries:
//   floats                      W
//   FP8                         W (E4M3 or E5M2), times W_scale or W_scale_inv (a multiplier, despite its name)
//   NVFP4, compressed-tensors   W_packed, times W_scale (E4M3), divided by W_global_scale
//   NVFP4, ModelOpt             W (U8), times W_scale (E4M3), times W_scale_2
//   MXFP4, gpt-oss              W_blocks [..., groups, 16], times W_scales (E8M0)
//   MXFP4, compressed-tensors   W_packed, times W_scale (E8M0)
// The entries decide, not the config, so a checkpoint may mix them freely.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import { elementCount } from "../../gguf/format.ts";
import { decodeFloats } from "../tensors/floats.ts";
import { FP4_LAYOUTS, repackFp4 } from "../tensors/fp4.ts";
import { widenFp8 } from "../tensors/fp8.ts";
import { E4M3, E5M2 } from "../tensors/minifloats.ts";
import { withScratch } from "../tensors/scratch.ts";
import {
  columnCount,
  type FloatType,
  range,
  rowBytes,
  rowCount,
  rowsPerMatrix,
  type Tensor,
} from "../tensors/tensor.ts";
import { readBytes, readRows, type TensorEntry } from "./safetensors.ts";

/** Gives the weight's entry that has this suffix, if there is one. */
type Lookup = (suffix: string) => TensorEntry | undefined;

/** `blockShape` is the FP8 block that the config declares, if it declares one. */
export function storedTensor(find: Lookup, blockShape: readonly number[]): Tensor | undefined {
  const entry = find("") ?? find("_packed") ?? find("_blocks");
  if (!entry) return undefined;
  const { dtype, shape } = entry;
  if (dtype === "U8") return fp4Tensor(entry, find);
  if (dtype === "F8_E4M3" || dtype === "F8_E5M2") return fp8Tensor(entry, find, blockShape);
  const type = floatType(entry);
  return { type, shape, rows: (indices) => readRows(entry, rowBytes({ type, shape }), indices) };
}

function floatType({ name, dtype }: TensorEntry): FloatType {
  if (dtype === "F32" || dtype === "F16" || dtype === "BF16") return dtype;
  throw new Unsupported(`${name} is stored as ${dtype}`);
}

function readFloats(entry: TensorEntry): Float32Array {
  return decodeFloats(floatType(entry), readBytes(entry.shard, entry.offset, entry.bytes));
}

function misfit(weight: TensorEntry, scale: TensorEntry | undefined): Unsupported {
  const scales = scale ? `scales of ${scale.dtype} [${scale.shape}]` : "no scales";
  return new Unsupported(
    `${weight.name} is ${weight.dtype} [${weight.shape}] with ${scales}, which is no known layout`,
  );
}

function fp8Tensor(weight: TensorEntry, find: Lookup, blockShape: readonly number[]): Tensor {
  const { shape } = weight;
  const scale = find("_scale_inv") ?? find("_scale");
  if (!scale) throw misfit(weight, scale);
  const perMatrix = Math.ceil(elementCount(scale.shape) / elementCount(shape.slice(0, -2)));
  const [down = 1, across = 1] = scale.shape.length === shape.length ? scale.shape.slice(-2) : [perMatrix];
  const tileExtent = (extent: number, tiles: number, declared: number = 0): number => {
    const size = [declared, extent / tiles].find(
      (size) => Number.isInteger(size) && Math.ceil(extent / size) === tiles,
    );
    if (!size) throw misfit(weight, scale);
    return size;
  };
  return widenFp8(
    shape,
    (indices) => readRows(weight, columnCount(shape), indices),
    weight.dtype === "F8_E4M3" ? E4M3 : E5M2,
    {
      tileRows: tileExtent(rowsPerMatrix(shape), down, blockShape[0]),
      tileColumns: tileExtent(columnCount(shape), across, blockShape[1]),
      values: () => readFloats(scale),
    },
  );
}

function fp4Tensor(codes: TensorEntry, find: Lookup): Tensor {
  const scale = find("_scale") ?? find("_scales");
  if (!scale || scale.shape.length === 0 || scale.bytes !== elementCount(scale.shape)) throw misfit(codes, scale);
  const type = scale.dtype === "F8_E4M3" ? "NVFP4" : "MXFP4";
  const { groupSize, groupsPerBlock } = FP4_LAYOUTS[type];
  const groups = columnCount(scale.shape);
  const shape = scale.shape.with(-1, groups * groupSize);
  if (codes.bytes * 2 !== elementCount(shape)) throw misfit(codes, scale);
  if (groups % groupsPerBlock !== 0) {
    throw new Unsupported(`${codes.name} has rows of ${columnCount(shape)} weights, and NVFP4 needs a multiple of 64`);
  }
  const rows = (indices: readonly number[]): Uint8Array =>
    repackFp4(type, readRows(codes, (groups * groupSize) / 2, indices), readRows(scale, groups, indices));
  if (type === "MXFP4") return { type, shape, rows };

  const divisor = find("_global_scale");
  const outer = divisor ?? find("_scale_2");
  const matrices = rowCount(shape) / rowsPerMatrix(shape);
  if (!outer || ![1, matrices].includes(elementCount(outer.shape))) throw misfit(codes, outer);
  const factors = withScratch(() => Array.from(readFloats(outer), (value) => (divisor ? 1 / value : value)));
  return { type, shape, rows, scales: range(matrices, (matrix) => factors[matrix % factors.length] as number) };
}

// Joins a weight's entries (its values and scales) into one tensor, whatever its precision.
// How checkpoints store a weight named W, by the suffixes of its entries:
//   floats                      W
//   FP8                         W (E4M3 or E5M2), times W_scale or W_scale_inv (a multiplier, despite its name)
//   NVFP4, compressed-tensors   W_packed, times W_scale (E4M3), divided by W_global_scale
//   NVFP4, ModelOpt             W (U8), times W_scale (E4M3), times W_scale_2
//   MXFP4, gpt-oss              W_blocks [..., groups, 16], times W_scales (E8M0)
//   MXFP4, compressed-tensors   W_packed, times W_scale (E8M0)
//   integers                    see compressed-integers.ts and gptq-awq.ts
// The entries decide, not the config, so a checkpoint may mix them freely.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import { elementCount } from "../../gguf/format.ts";
import { decodeFloats } from "../tensors/floats.ts";
import { FP4_LAYOUTS, repackFp4 } from "../tensors/fp4.ts";
import { roundFp8, widenFp8 } from "../tensors/fp8.ts";
import { integerTensor } from "../tensors/integers.ts";
import { E4M3, E5M2 } from "../tensors/minifloats.ts";
import { withScratch } from "../tensors/scratch.ts";
import { columnCount, range, rowBytes, rowCount, rowsPerMatrix, type Tensor } from "../tensors/tensor.ts";
import { compressedIntegers } from "./compressed-integers.ts";
import { gptqOrAwq } from "./gptq-awq.ts";
import type { Lookup, Reading } from "./reading.ts";
import { readBytes, readRows, type TensorEntry } from "./safetensors.ts";
import { floatType, misfit, tilesOf } from "./scales.ts";

/** `take` gives an entry by its whole name. `blockShape` is the block that the config declares, if it declares one. */
export function storedTensor(
  name: string,
  take: Lookup,
  blockShape: readonly number[],
  reading: Reading,
): Tensor | undefined {
  const find: Lookup = (suffix) => take(name + suffix);
  const beside: Lookup = (other) => (name.endsWith("weight") ? take(name.replace(/weight$/, other)) : undefined);
  const { onRoundedScale = () => {} } = reading;
  const entry = find("") ?? find("_packed") ?? find("_blocks");
  if (!entry) {
    const codes = beside("qweight");
    return codes && integerTensor(gptqOrAwq(codes, beside, reading), onRoundedScale);
  }
  const { dtype, shape } = entry;
  if (dtype === "I32" || dtype === "I8") {
    return integerTensor(compressedIntegers(entry, find, blockShape, reading), onRoundedScale);
  }
  if (dtype === "U8") return fp4Tensor(entry, find);
  if (dtype === "F8_E4M3" || dtype === "F8_E5M2") {
    return (reading.widensFp8 ? widenFp8 : roundFp8)({
      shape,
      table: dtype === "F8_E4M3" ? E4M3 : E5M2,
      codes: (indices) => readRows(entry, columnCount(shape), indices),
      ...tilesOf(entry, shape, find("_scale_inv") ?? find("_scale"), blockShape),
    });
  }
  const type = floatType(entry);
  return { type, shape, rows: (indices) => readRows(entry, rowBytes({ type, shape }), indices) };
}

function readFloats(entry: TensorEntry): Float32Array {
  return decodeFloats(floatType(entry), readBytes(entry.shard, entry.offset, entry.bytes));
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

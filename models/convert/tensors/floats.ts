// Converts any tensor to floats, and floats to the types that take the place of others.

import { BLOCK, decodeBlocks, encodeQ8 } from "./blocks.ts";
import { fp4Values } from "./fp4.ts";
import { scratch } from "./scratch.ts";
import { columnCount, type FloatType, isInteger, type Rounding, range, rowCount, type Tensor } from "./tensor.ts";

export function decodeFloats(type: FloatType, { buffer, byteOffset, length }: Uint8Array): Float32Array {
  if (type === "F32") return new Float32Array(buffer, byteOffset, length / 4);
  if (type === "F16") return new Float32Array(new Float16Array(buffer, byteOffset, length / 2));
  const bits = new Uint32Array(new Uint16Array(buffer, byteOffset, length / 2));
  for (let at = 0; at < bits.length; at++) bits[at] = (bits[at] as number) << 16;
  return new Float32Array(bits.buffer);
}

/** Rounds to the nearest BF16, ties to even, as PyTorch does. */
export function encodeBf16(values: Float32Array): Uint8Array {
  const wide = new Uint32Array(values.buffer, values.byteOffset, values.length);
  const bytes = scratch(2 * values.length);
  const narrow = new Uint16Array(bytes.buffer, bytes.byteOffset, values.length);
  for (let at = 0; at < wide.length; at++) {
    const bits = wide[at] as number;
    narrow[at] = (bits + 0x7fff + ((bits >>> 16) & 1)) >>> 16;
  }
  return bytes;
}

/** The numbers that some rows stand for; by default, all rows. */
export function valuesOf(tensor: Tensor, indices: readonly number[] = range(rowCount(tensor.shape))): Float32Array {
  const { type } = tensor;
  if (isInteger(type)) return decodeBlocks(type, tensor.rows(indices));
  return type === "MXFP4" || type === "NVFP4" ? fp4Values(tensor, indices) : decodeFloats(type, tensor.rows(indices));
}

/** ggml computes with norms, biases and routers in F32 only. */
export function asF32(tensor: Tensor, change: (value: number) => number = (value) => value): Tensor {
  return {
    type: "F32",
    shape: tensor.shape,
    rows: (indices) => new Uint8Array(valuesOf(tensor, indices).map(change).buffer),
  };
}

export function asBf16(tensor: Tensor): Tensor {
  if (tensor.type === "BF16") return tensor;
  return { type: "BF16", shape: tensor.shape, rows: (indices) => encodeBf16(valuesOf(tensor, indices)) };
}

/** Quantised weights whose own blocks cannot be kept: as Q8_0, if their rows are whole blocks of that. */
export function rounded(
  shape: readonly number[],
  values: (indices: readonly number[]) => Float32Array,
  rounding: Rounding,
): Tensor {
  return columnCount(shape) % BLOCK === 0
    ? { type: "Q8_0", shape, rounding, rows: (indices) => encodeQ8(values(indices)) }
    : { type: "BF16", shape, rounding: "rows", rows: (indices) => encodeBf16(values(indices)) };
}

export function asQ8(tensor: Tensor, rounding: Rounding): Tensor {
  return tensor.type === "Q8_0" ? tensor : rounded(tensor.shape, (indices) => valuesOf(tensor, indices), rounding);
}

export function vector(values: readonly number[]): Tensor {
  return { type: "F32", shape: [values.length], rows: () => new Uint8Array(Float32Array.from(values).buffer) };
}

// Converts between F32, F16 and BF16.

import { fp4Values } from "./fp4.ts";
import { scratch } from "./scratch.ts";
import { type FloatType, range, rowCount, type Tensor } from "./tensor.ts";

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

export function vector(values: readonly number[]): Tensor {
  return { type: "F32", shape: [values.length], rows: () => new Uint8Array(Float32Array.from(values).buffer) };
}

// The constants and sizes of the GGUF format.
// GGUF version 3, little-endian:
//   "GGUF" version:u32 tensorCount:u64 keyCount:u64
//   keyCount    x (key:string type:u32 value)
//   tensorCount x (name:string rank:u32 extent:u64[rank] type:u32 offset:u64)
//   the tensors' data; its start, and each tensor in it, is aligned
// A string is length:u64 and UTF-8. An array is itemType:u32 count:u64 and the items.

export const MAGIC = 0x46554747;
export const ALIGNMENT = 32;

export const VALUE_TYPES = {
  u8: 0,
  i8: 1,
  u16: 2,
  i16: 3,
  u32: 4,
  i32: 5,
  f32: 6,
  bool: 7,
  string: 8,
  array: 9,
  u64: 10,
  i64: 11,
  f64: 12,
} as const;

/** ggml's tensor types. Each stores `weights` neighbours in a row as a block of `bytes`. */
export const TENSOR_TYPES = {
  F32: { id: 0, weights: 1, bytes: 4 },
  F16: { id: 1, weights: 1, bytes: 2 },
  Q4_0: { id: 2, weights: 32, bytes: 18 },
  Q4_1: { id: 3, weights: 32, bytes: 20 },
  Q5_0: { id: 6, weights: 32, bytes: 22 },
  Q5_1: { id: 7, weights: 32, bytes: 24 },
  Q8_0: { id: 8, weights: 32, bytes: 34 },
  Q8_1: { id: 9, weights: 32, bytes: 36 },
  Q2_K: { id: 10, weights: 256, bytes: 84 },
  Q3_K: { id: 11, weights: 256, bytes: 110 },
  Q4_K: { id: 12, weights: 256, bytes: 144 },
  Q5_K: { id: 13, weights: 256, bytes: 176 },
  Q6_K: { id: 14, weights: 256, bytes: 210 },
  Q8_K: { id: 15, weights: 256, bytes: 292 },
  IQ2_XXS: { id: 16, weights: 256, bytes: 66 },
  IQ2_XS: { id: 17, weights: 256, bytes: 74 },
  IQ3_XXS: { id: 18, weights: 256, bytes: 98 },
  IQ1_S: { id: 19, weights: 256, bytes: 50 },
  IQ4_NL: { id: 20, weights: 32, bytes: 18 },
  IQ3_S: { id: 21, weights: 256, bytes: 110 },
  IQ2_S: { id: 22, weights: 256, bytes: 82 },
  IQ4_XS: { id: 23, weights: 256, bytes: 136 },
  I8: { id: 24, weights: 1, bytes: 1 },
  I16: { id: 25, weights: 1, bytes: 2 },
  I32: { id: 26, weights: 1, bytes: 4 },
  I64: { id: 27, weights: 1, bytes: 8 },
  F64: { id: 28, weights: 1, bytes: 8 },
  IQ1_M: { id: 29, weights: 256, bytes: 56 },
  BF16: { id: 30, weights: 1, bytes: 2 },
  TQ1_0: { id: 34, weights: 256, bytes: 54 },
  TQ2_0: { id: 35, weights: 256, bytes: 66 },
  MXFP4: { id: 39, weights: 32, bytes: 17 },
  NVFP4: { id: 40, weights: 64, bytes: 36 },
  Q1_0: { id: 41, weights: 128, bytes: 18 },
  Q2_0: { id: 42, weights: 64, bytes: 18 },
} as const;

export type TensorType = keyof typeof TENSOR_TYPES;

export interface TensorInfo {
  readonly name: string;
  readonly type: TensorType;
  /** Outermost first, as in PyTorch: `[rows, columns]`. The file holds the reverse. */
  readonly shape: readonly number[];
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, extent) => count * extent, 1);
}

export function tensorBytes({ type, shape }: Omit<TensorInfo, "name">): number {
  return (elementCount(shape) / TENSOR_TYPES[type].weights) * TENSOR_TYPES[type].bytes;
}

export function alignUp(offset: number, alignment: number = ALIGNMENT): number {
  return Math.ceil(offset / alignment) * alignment;
}

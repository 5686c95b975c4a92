// A tensor that is read lazily, by rows.

import { elementCount, tensorBytes } from "../../gguf/format.ts";
import { withScratch } from "./scratch.ts";

export type FloatType = "F32" | "F16" | "BF16";
export type IntegerType = "Q4_0" | "Q4_1" | "Q8_0";
/** Why a tensor's numbers are not exactly the checkpoint's. rounding-notes.ts has each in words. */
export type Rounding = "fp8" | "offsets" | "order" | "groups" | "zeros" | "moved" | "mixed" | "rows";

/**
 * A tensor that stays on disk until some of its rows are asked for. A row runs along the last dimension, and rows
 * are numbered through all the others. Rearranging a tensor only renumbers them, so memory never depends on its size.
 */
export interface Tensor {
  readonly type: FloatType | IntegerType | "MXFP4" | "NVFP4";
  readonly shape: readonly number[];
  /** NVFP4's outer scale, which its blocks do not hold: a factor for each matrix (a stack of experts has many). */
  readonly scales?: readonly number[];
  readonly rounding?: Rounding;
  /** The named rows, one after another, as ggml stores `type`. */
  rows(indices: readonly number[]): Uint8Array;
}

export function isInteger(type: Tensor["type"]): type is IntegerType {
  return type === "Q4_0" || type === "Q4_1" || type === "Q8_0";
}

export function range(count: number, at: (index: number) => number = (index) => index): number[] {
  return Array.from({ length: count }, (_, index) => at(index));
}

export function columnCount(shape: readonly number[]): number {
  return shape.at(-1) ?? 1;
}

export function rowCount(shape: readonly number[]): number {
  return elementCount(shape.slice(0, -1));
}

export function rowsPerMatrix(shape: readonly number[]): number {
  return shape.at(-2) ?? 1;
}

export function rowBytes({ type, shape }: Pick<Tensor, "type" | "shape">): number {
  return tensorBytes({ type, shape: [columnCount(shape)] });
}

/** Small enough that a chunk and its widened copies stay in the processor's cache. */
const CHUNK_BYTES = 1 << 20;

/** The rows from `start` up to `end`, in pieces. Each piece must be used before the next is asked for. */
export function* chunks(
  tensor: Tensor,
  start: number = 0,
  end: number = rowCount(tensor.shape),
): Generator<Uint8Array> {
  const step = Math.ceil(CHUNK_BYTES / rowBytes(tensor));
  for (let first = start; first < end; first += step) {
    const indices = range(Math.min(step, end - first), (index) => first + index);
    yield withScratch(() => tensor.rows(indices));
  }
}

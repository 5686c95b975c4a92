// Turns FP8 weights, which ggml lacks, into Q8_0 or BF16.

import { BLOCK, scratchBlocks, viewOf } from "./blocks.ts";
import { encodeBf16, rounded } from "./floats.ts";
import { scratchFloats } from "./scratch.ts";
import { columnCount, type Tensor } from "./tensor.ts";

export interface Fp8Weights {
  readonly shape: readonly number[];
  /** The value of each code. */
  readonly table: Float32Array;
  /** The columns that share a scale. A row's last group may be cut. */
  readonly groupSize: number;
  codes(indices: readonly number[]): Uint8Array;
  /** One for each group of each row. */
  scales(indices: readonly number[]): Float32Array;
}

export function widenFp8(weights: Fp8Weights): Tensor {
  return { type: "BF16", shape: weights.shape, rows: (indices) => encodeBf16(multiplyOut(weights, indices)) };
}

export function roundFp8(weights: Fp8Weights): Tensor {
  const { shape, groupSize } = weights;
  const plain = rounded(shape, (indices) => multiplyOut(weights, indices), "fp8");
  const isAligned = plain.type === "Q8_0" && (groupSize % BLOCK === 0 || groupSize >= columnCount(shape));
  return isAligned ? { ...plain, rows: (indices) => lookUp(weights, indices) } : plain;
}

function multiplyOut(weights: Fp8Weights, indices: readonly number[]): Float32Array {
  const { table, groupSize } = weights;
  const width = columnCount(weights.shape);
  const [codes, scales] = [weights.codes(indices), weights.scales(indices)];
  const values = scratchFloats(codes.length);
  for (let at = 0, group = 0; at < codes.length; ) {
    for (const rowEnd = at + width; at < rowEnd; group++) {
      const scale = scales[group] as number;
      for (const end = Math.min(at + groupSize, rowEnd); at < end; at++) {
        values[at] = scale * (table[codes[at] as number] as number);
      }
    }
  }
  return values;
}

const roundings = new Map<Float32Array, Uint8Array>();

/** The Q8_0 code of each FP8 code, in a row of 256 for each size that a block's largest may have. */
function roundingsOf(table: Float32Array): Uint8Array {
  const codeAt = (_: unknown, at: number): number =>
    Math.round((127 * (table[at & 255] as number)) / (table[at >> 8] as number));
  if (!roundings.has(table)) roundings.set(table, Uint8Array.from({ length: 128 * 256 }, codeAt));
  return roundings.get(table) as Uint8Array;
}

/** Where a block has one scale, its new codes do not depend on that, so no weight need be multiplied. */
function lookUp(weights: Fp8Weights, indices: readonly number[]): Uint8Array {
  const { table, groupSize } = weights;
  const width = columnCount(weights.shape);
  const [codes, scales, newCodes] = [weights.codes(indices), weights.scales(indices), roundingsOf(table)];
  const blocks = scratchBlocks("Q8_0", codes.length);
  const output = viewOf(blocks);
  for (let group = 0, column = 0, from = 0, to = 0; group < scales.length; group++, column %= width) {
    for (const end = Math.min(width, column + groupSize); column < end; column += BLOCK, from += BLOCK) {
      let largest = 0;
      for (let at = from; at < from + BLOCK; at++) {
        // The larger of the two, with no branch to mispredict.
        const gap = largest - ((codes[at] as number) & 127);
        largest -= gap & (gap >> 31);
      }
      output.setFloat16(to, ((scales[group] as number) * (table[largest] as number)) / 127, true);
      to += 2;
      const row = largest << 8;
      for (let at = from; at < from + BLOCK; at++) blocks[to++] = newCodes[row + (codes[at] as number)] as number;
    }
  }
  return blocks;
}

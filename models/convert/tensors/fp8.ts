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

/** For each size that a block's largest code may have: Q8_0's step, and a row with the new code of all 256. */
interface Regrid {
  readonly steps: Float32Array;
  readonly newCodes: Uint8Array;
}

const regrids = new Map<Float32Array, Regrid>();

/** With a step that is a power of two, all weights within an eighth of a block's largest stay as they were. */
function regridOf(table: Float32Array): Regrid {
  const known = regrids.get(table);
  if (known) return known;
  const steps = table.slice(0, 128).map((largest) => 2 ** (Math.floor(Math.log2(largest)) - 6));
  const newCodes = new Uint8Array(128 * 256).map((_, at) =>
    Math.round((table[at & 255] as number) / (steps[at >> 8] as number)),
  );
  regrids.set(table, { steps, newCodes });
  return { steps, newCodes };
}

/** Where a block has one scale, its new codes do not depend on that, so no weight need be multiplied. */
function lookUp(weights: Fp8Weights, indices: readonly number[]): Uint8Array {
  const { table, groupSize } = weights;
  const width = columnCount(weights.shape);
  const [codes, scales, { steps, newCodes }] = [weights.codes(indices), weights.scales(indices), regridOf(table)];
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
      output.setFloat16(to, (scales[group] as number) * (steps[largest] as number), true);
      to += 2;
      const row = largest << 8;
      for (let at = from; at < from + BLOCK; at++) blocks[to++] = newCodes[row + (codes[at] as number)] as number;
    }
  }
  return blocks;
}

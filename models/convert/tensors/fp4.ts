// Repacks MXFP4 and NVFP4 weights into ggml's blocks.
// Both 4-bit formats hold E2M1 codes in groups that share a one-byte scale:
//   MXFP4  groups of 32, an E8M0 scale   ggml's block: 1 scale, then 1 group
//   NVFP4  groups of 16, an E4M3 scale   ggml's block: 4 scales, then 4 groups
// A checkpoint keeps codes and scales in two tensors, with neighbours in one byte, the first in the low half:
//   [1|0] [3|2] ...       ggml pairs each code with the one half a group on:   [8|0] [9|1] ...
// Repacking moves bits and changes no value.

import { E2M1, E4M3, E8M0 } from "./minifloats.ts";
import { scratch, scratchFloats } from "./scratch.ts";
import { columnCount, rowsPerMatrix, type Tensor } from "./tensor.ts";

export const FP4_LAYOUTS = {
  MXFP4: { groupSize: 32, groupsPerBlock: 1, scaleValues: E8M0 },
  NVFP4: { groupSize: 16, groupsPerBlock: 4, scaleValues: E4M3 },
} as const;

export type Fp4Type = keyof typeof FP4_LAYOUTS;

/** Turns whole rows of a checkpoint's codes and scales into ggml's blocks. */
export function repackFp4(type: Fp4Type, codes: Uint8Array, scales: Uint8Array): Uint8Array {
  const { groupSize, groupsPerBlock } = FP4_LAYOUTS[type];
  const halfGroupBytes = groupSize / 4;
  const blocks = scratch(codes.length + scales.length);
  const input = new DataView(codes.buffer, codes.byteOffset, codes.length);
  const output = new DataView(blocks.buffer, blocks.byteOffset, blocks.length);
  let from = 0;
  let to = 0;
  for (let first = 0; first < scales.length; first += groupsPerBlock) {
    for (let group = 0; group < groupsPerBlock; group++) blocks[to++] = scales[first + group] as number;
    for (let group = 0; group < groupsPerBlock; group++, from += halfGroupBytes) {
      for (const end = from + halfGroupBytes; from < end; from += 2, to += 4) {
        const low = spread(input.getUint16(from, true));
        output.setInt32(to, low | (spread(input.getUint16(from + halfGroupBytes, true)) << 4), true);
      }
    }
  }
  return blocks;
}

/** Gives each of four codes a byte of its own: 0xdcba becomes 0x0d0c0b0a. */
export function spread(codes: number): number {
  const pairs = (codes | (codes << 8)) & 0x00ff00ff;
  return (pairs | (pairs << 4)) & 0x0f0f0f0f;
}

/** The numbers that rows of a 4-bit tensor stand for. */
export function fp4Values(tensor: Tensor, indices: readonly number[]): Float32Array {
  const { groupSize, groupsPerBlock, scaleValues } = FP4_LAYOUTS[tensor.type as Fp4Type];
  const half = groupSize / 2;
  const columns = columnCount(tensor.shape);
  const blocks = tensor.rows(indices);
  const values = scratchFloats(indices.length * columns);
  let from = 0;
  let to = 0;
  for (const row of indices) {
    const outer = tensor.scales?.[Math.floor(row / rowsPerMatrix(tensor.shape))] ?? 1;
    for (const end = to + columns; to < end; ) {
      const block = from;
      from += groupsPerBlock;
      for (let group = 0; group < groupsPerBlock; group++, to += groupSize) {
        const scale = outer * (scaleValues[blocks[block + group] as number] as number);
        for (let at = 0; at < half; at++) {
          const pair = blocks[from++] as number;
          values[to + at] = scale * (E2M1[pair & 15] as number);
          values[to + at + half] = scale * (E2M1[pair >> 4] as number);
        }
      }
    }
  }
  return values;
}

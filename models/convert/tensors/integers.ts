// Repacks 4- and 8-bit integer weights into ggml's blocks, whichever tool made them.
// A weight is (code - zero point) * scale, where a group of a row's columns shares the last two.

import { BLOCK, scratchBlocks, viewOf } from "./blocks.ts";
import { rounded } from "./floats.ts";
import { spread } from "./fp4.ts";
import { scratchFloats } from "./scratch.ts";
import { columnCount, type IntegerType, type Tensor } from "./tensor.ts";

type Rows<T> = (indices: readonly number[]) => T;

export interface IntegerWeights {
  readonly shape: readonly number[];
  readonly bits: 4 | 8;
  readonly groupSize: number;
  /** Each column's group, if those of a group are not neighbours. */
  readonly groupOf?: () => Int32Array;
  /** Unsigned, with the first of two 4-bit codes in a byte's low half. */
  readonly codes: Rows<Uint8Array>;
  /** One for each group of each row. */
  readonly scales: Rows<Float32Array>;
  /** Likewise. Absent if all are in the middle of the codes' range. */
  readonly zeros?: Rows<Uint8Array>;
}

/** `onRoundedScale` hears of each scale that F16 does not hold exactly. */
export function integerTensor(weights: IntegerWeights, onRoundedScale: (scale: number) => void): Tensor {
  const { shape, bits, groupSize, groupOf, zeros } = weights;
  const width = columnCount(shape);
  const values: Rows<Float32Array> = (indices) => multiplyOut(weights, indices);
  if (groupOf) return rounded(shape, values, "order");
  if (width % BLOCK !== 0 || (groupSize % BLOCK !== 0 && groupSize < width)) return rounded(shape, values, "groups");
  if (bits === 8 && zeros) return rounded(shape, values, "zeros");
  const type = bits === 8 ? "Q8_0" : zeros ? "Q4_1" : "Q4_0";
  const rows: Rows<Uint8Array> = (indices) => repack(type, weights, indices, onRoundedScale);
  return { type, shape, rows, ...(zeros && { rounding: "offsets" }) };
}

function repack(
  type: IntegerType,
  weights: IntegerWeights,
  indices: readonly number[],
  onRoundedScale: (scale: number) => void,
): Uint8Array {
  const { bits, groupSize } = weights;
  const width = columnCount(weights.shape);
  const [scales, zeros] = [weights.scales(indices), weights.zeros?.(indices)];
  const blocks = scratchBlocks(type, indices.length * width);
  const [input, output] = [viewOf(weights.codes(indices)), viewOf(blocks)];
  for (let group = 0, column = 0, from = 0, to = 0; group < scales.length; group++, column %= width) {
    const scale = scales[group] as number;
    const held = Math.f16round(scale);
    if (held !== scale) onRoundedScale(scale);
    for (const end = Math.min(width, column + groupSize); column < end; column += BLOCK, from += 4 * bits) {
      output.setFloat16(to, held, true);
      if (zeros) output.setFloat16(to + 2, -held * (zeros[group] as number), true);
      to += zeros ? 4 : 2;
      if (bits === 8) {
        for (let at = 0; at < BLOCK; at += 4, to += 4) output.setInt32(to, input.getInt32(from + at) ^ 0x80808080);
        continue;
      }
      for (let at = from; at < from + 8; at += 2, to += 4) {
        output.setInt32(to, spread(input.getUint16(at, true)) | (spread(input.getUint16(at + 8, true)) << 4), true);
      }
    }
  }
  return blocks;
}

function multiplyOut(weights: IntegerWeights, indices: readonly number[]): Float32Array {
  const { bits, groupSize } = weights;
  const width = columnCount(weights.shape);
  const groupOf = weights.groupOf?.() ?? new Int32Array(width).map((_, column) => column / groupSize);
  const [codes, scales] = [weights.codes(indices), weights.scales(indices)];
  const zeros = weights.zeros?.(indices) ?? new Uint8Array(scales.length).fill(1 << (bits - 1));
  const [groups, stride] = [scales.length / indices.length, codes.length / indices.length];
  const values = scratchFloats(indices.length * width);
  const halves = bits === 4 ? 1 : 0;
  const mask = (1 << bits) - 1;
  const fillRow = (from: number, firstGroup: number, to: number): void => {
    for (let column = 0; column < width; column++) {
      const code = ((codes[from + (column >> halves)] as number) >> ((column & halves) << 2)) & mask;
      const group = firstGroup + (groupOf[column] as number);
      values[to + column] = (code - (zeros[group] as number)) * (scales[group] as number);
    }
  };
  for (let row = 0; row < indices.length; row++) fillRow((row * stride) | 0, (row * groups) | 0, row * width);
  return values;
}

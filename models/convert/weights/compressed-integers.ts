// Reads compressed-tensors' two layouts for integers. Both keep a weight W as [output, input]:
//   int-quantized    W (I8), W_scale, and W_zero_point (I8) with the scales' shape
//   pack-quantized   W_packed (I32), W_scale, W_shape, and W_zero_point, which groups and rows pack down each column
// A word is filled from its lowest bits up, with codes that were made unsigned. Zero points are optional.

import { elementCount } from "../../gguf/format.ts";
import type { IntegerWeights } from "../tensors/integers.ts";
import { scratch, withScratch } from "../tensors/scratch.ts";
import { columnCount, rowCount, rowsPerMatrix } from "../tensors/tensor.ts";
import { columnGroups } from "./column-groups.ts";
import type { Lookup, Reading } from "./reading.ts";
import { readBytes, readIntegers, readRows, type TensorEntry } from "./safetensors.ts";
import { misfit, type Tiles, tilesOf } from "./scales.ts";

export function compressedIntegers(
  codes: TensorEntry,
  find: Lookup,
  blockShape: readonly number[],
  reading: Reading,
): IntegerWeights {
  const scale = find("_scale");
  const stride = codes.bytes / rowCount(codes.shape);
  const isPacked = codes.dtype === "I32";
  const stated = find("_shape");
  const statedWidth = isPacked && stated && withScratch(() => readIntegers(stated).at(-1));
  const width = isPacked ? statedWidth || (8 * stride) / (reading.integers?.bits ?? 4) : stride;
  const bits = ([8, 4] as const).find((each) => !isPacked || 4 * Math.ceil((width * each) / 32) === stride);
  if (!bits || !scale || codes.shape.length < 2) throw misfit(codes, scale);
  const shape = codes.shape.with(-1, width);
  const grouping = columnGroups(find("_g_idx"), width, columnCount(scale.shape), reading);
  const tiles = tilesOf(codes, shape, scale, [blockShape[0] ?? 0, grouping.groupSize]);
  const zeros = find("_zero_point");
  const isSymmetric =
    !zeros ||
    (zeros.dtype === "I8" &&
      (reading.isRehearsal
        ? reading.integers?.isSymmetric
        : withScratch(() => readBytes(zeros.shard, zeros.offset, zeros.bytes).every((zero) => zero === 0))));
  return {
    shape,
    bits,
    groupSize: tiles.groupSize,
    groupOf: grouping.groupOf,
    codes: (indices) => (isPacked ? readRows(codes, stride, indices) : unsigned(readRows(codes, stride, indices), 8)),
    scales: tiles.scales,
    zeros: isSymmetric ? undefined : zeroPoints(zeros, scale, shape, bits, tiles),
  };
}

function unsigned(codes: Uint8Array, bits: number): Uint8Array {
  const middle = 1 << (bits - 1);
  for (let at = 0; at < codes.length; at++) codes[at] = (codes[at] as number) + middle;
  return codes;
}

function zeroPoints(
  zeros: TensorEntry,
  scale: TensorEntry,
  shape: readonly number[],
  bits: number,
  { groups, rowOf }: Tiles,
): IntegerWeights["zeros"] {
  if (zeros.dtype === "I8" && zeros.bytes === elementCount(scale.shape)) {
    return (indices) => unsigned(readRows(zeros, groups, indices.map(rowOf)), bits);
  }
  const [height, perWord] = [rowsPerMatrix(shape), 32 / bits];
  const down = Math.ceil(height / perWord);
  if (zeros.dtype !== "I32" || `${zeros.shape}` !== `${[...shape.slice(0, -2), down, groups]}`) {
    throw misfit(zeros, scale);
  }
  const wordRow = (row: number): number => Math.floor(row / height) * down + Math.floor((row % height) / perWord);
  return (indices) => {
    const { buffer, byteOffset } = readRows(zeros, 4 * groups, indices.map(wordRow));
    const words = new Int32Array(buffer, byteOffset, indices.length * groups);
    const points = scratch(words.length);
    for (const [place, row] of indices.entries()) {
      const shift = bits * ((row % height) % perWord);
      for (let at = place * groups; at < (place + 1) * groups; at++) {
        points[at] = ((words[at] as number) >>> shift) & ((1 << bits) - 1);
      }
    }
    return points;
  };
}

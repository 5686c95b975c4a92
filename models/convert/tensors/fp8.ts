// Widens FP8 weights to BF16.

import { encodeBf16 } from "./floats.ts";
import { scratchFloats } from "./scratch.ts";
import { columnCount, rowsPerMatrix, type Tensor } from "./tensor.ts";

/** One scale for each tile of each matrix. A tile may be the whole matrix, a row or a block; edge tiles may be cut. */
export interface TileScales {
  readonly tileRows: number;
  readonly tileColumns: number;
  values(): Float32Array;
}

/** ggml has no 8-bit float, so the weights are multiplied out into BF16. */
export function widenFp8(
  shape: readonly number[],
  codeRows: (indices: readonly number[]) => Uint8Array,
  codeValues: Float32Array,
  { tileRows, tileColumns, values: readScales }: TileScales,
): Tensor {
  const height = rowsPerMatrix(shape);
  const width = columnCount(shape);
  const tilesDown = Math.ceil(height / tileRows);
  const tilesAcross = Math.ceil(width / tileColumns);
  const rows = (indices: readonly number[]): Uint8Array => {
    const codes = codeRows(indices);
    const scales = readScales();
    const values = scratchFloats(codes.length);
    let at = 0;
    for (const row of indices) {
      let tile = (Math.floor(row / height) * tilesDown + Math.floor((row % height) / tileRows)) * tilesAcross;
      for (const rowEnd = at + width; at < rowEnd; tile++) {
        const scale = scales[tile % scales.length] as number; // A stack of experts may share a single scale.
        for (const end = Math.min(at + tileColumns, rowEnd); at < end; at++) {
          values[at] = scale * (codeValues[codes[at] as number] as number);
        }
      }
    }
    return encodeBf16(values);
  };
  return { type: "BF16", shape, rows };
}

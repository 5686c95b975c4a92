// Reads the layouts of GPTQ and AWQ. Both keep a weight as [input, output], with `n` codes in each 32-bit word:
//             qweight                qzeros                 scales             g_idx
//   GPTQ      [input / n, output]    [groups, output / n]   [groups, output]   [input], optional
//   AWQ       [input, output / n]    [groups, output / n]   [groups, output]
// GPTQ fills a word from its lowest bits up. AWQ fills it with outputs 0, 2, 4, 6, 1, 3, 5, 7.

import { decodeFloats } from "../tensors/floats.ts";
import type { IntegerWeights } from "../tensors/integers.ts";
import { scratch, withScratch } from "../tensors/scratch.ts";
import { columnGroups } from "./column-groups.ts";
import { ColumnReader, TILE } from "./columns.ts";
import type { Lookup, Reading } from "./reading.ts";
import { readIntegers, type TensorEntry } from "./safetensors.ts";
import { floatType, misfit } from "./scales.ts";

const readers = { codes: new ColumnReader(), scales: new ColumnReader(4 << 20), zeros: new ColumnReader(1 << 20) };

const awqShift = (output: number): number => 16 * (output & 1) + 2 * (output & 6);

/** `find` gives the entries of the weight's layer, such as `qzeros`. */
export function gptqOrAwq(codes: TensorEntry, find: Lookup, reading: Reading): IntegerWeights {
  const [scales, zeros] = [find("scales"), find("qzeros")];
  const isWords = (entry: TensorEntry): boolean => entry.dtype === "I32" && entry.shape.length === 2;
  if (scales?.shape.length !== 2 || !zeros || !isWords(codes) || !isWords(zeros)) throw misfit(codes, scales);
  const [[groups = 0, height = 0], [down = 0, across = 0]] = [scales.shape, codes.shape];
  const bits = (32 * (zeros.shape[1] as number)) / height;
  const isAwq = across !== height;
  if ((bits !== 4 && bits !== 8) || zeros.shape[0] !== groups) throw misfit(codes, scales);
  if (isAwq && (bits !== 4 || 8 * across !== height || down % 8 !== 0)) throw misfit(codes, scales);
  const [perWord, mask, type] = [32 / bits, (1 << bits) - 1, floatType(scales)];
  const width = isAwq ? down : down * perWord;
  // GPTQ's first format stores a zero point less one, so that 0 wraps round.
  const added = isAwq || reading.integers?.isGptqV2 ? 0 : 1;
  const zerosOf = (indices: readonly number[]): Uint8Array => {
    const wordColumns = indices.map((row) => Math.floor(row / perWord));
    const { buffer, byteOffset } = readers.zeros.read(zeros, wordColumns);
    const words = new Int32Array(buffer, byteOffset, indices.length * groups);
    const points = scratch(words.length);
    for (const [place, row] of indices.entries()) {
      const shift = isAwq ? awqShift(row) : bits * (row % perWord);
      for (let at = place * groups; at < (place + 1) * groups; at++) {
        points[at] = (((words[at] as number) >>> shift) + added) & mask;
      }
    }
    return points;
  };
  const middle = (((1 << (bits - 1)) - added) * (0xffffffff / mask)) | 0;
  const isSymmetric = reading.isRehearsal
    ? reading.integers?.isSymmetric
    : withScratch(() => readIntegers(zeros).every((word) => word === middle));
  return {
    shape: [height, width],
    bits,
    ...columnGroups(find("g_idx"), width, groups, reading),
    codes: (indices) => (isAwq ? awqCodes(codes, indices) : readers.codes.read(codes, indices)),
    scales: (indices) => decodeFloats(type, readers.scales.read(scales, indices)),
    zeros: isSymmetric ? undefined : zerosOf,
  };
}

/** Each word that it makes has one output's codes from eight of the entry's rows. */
function awqCodes(entry: TensorEntry, indices: readonly number[]): Uint8Array {
  const rowWords = (entry.shape[0] as number) / 8;
  const bytes = scratch(4 * indices.length * rowWords);
  const turned = new Int32Array(bytes.buffer, bytes.byteOffset, indices.length * rowWords);
  const columns = indices.map((row) => row >> 3);
  readers.codes.eachBand(entry, columns, ({ bytes, first, width }, places) => {
    const words = new Int32Array(bytes.buffer, 0, bytes.length / 4);
    for (let top = 0; top < rowWords; top += TILE) {
      const count = Math.min(TILE, rowWords - top);
      for (const place of places) {
        const shift = awqShift(indices[place] as number);
        let from = 8 * top * width + (columns[place] as number) - first;
        for (let to = place * rowWords + top, end = to + count; to < end; to++) {
          let word = 0;
          for (let at = 0; at < 32; at += 4, from += width) word |= (((words[from] as number) >>> shift) & 15) << at;
          turned[to] = word;
        }
      }
    }
  });
  return bytes;
}

// ggml's blocks of 32 integers: rounds floats into them, and reads them back.
//   Q4_0   scale:f16             16 bytes of codes   (code - 8) * scale
//   Q4_1   scale:f16 offset:f16  16 bytes of codes   code * scale + offset
//   Q8_0   scale:f16             32 signed codes     code * scale
// Byte i of 4-bit codes has code i in its low half, and code i + 16 in its high half.

import { TENSOR_TYPES } from "../../gguf/format.ts";
import { scratch, scratchFloats } from "./scratch.ts";
import type { IntegerType } from "./tensor.ts";

export const BLOCK = 32;

export function viewOf({ buffer, byteOffset, byteLength }: ArrayBufferView): DataView {
  return new DataView(buffer, byteOffset, byteLength);
}

export function scratchBlocks(type: IntegerType, weights: number): Uint8Array {
  return scratch((weights / BLOCK) * TENSOR_TYPES[type].bytes);
}

export function encodeQ8(values: Float32Array): Uint8Array {
  const blocks = scratchBlocks("Q8_0", values.length);
  const output = viewOf(blocks);
  const bits = new Int32Array(values.buffer, values.byteOffset, values.length);
  const word = new Int32Array(1);
  const float = new Float32Array(word.buffer);
  for (let from = 0, to = 0; from < values.length; from += BLOCK, to += 2 + BLOCK) {
    // Positive floats are in the order of their bits, whose largest is found with no branch to mispredict.
    let most = 0;
    for (let at = from; at < from + BLOCK; at++) {
      const gap = (most - ((bits[at] as number) & 0x7fffffff)) | 0;
      most = (most - (gap & (gap >> 31))) | 0;
    }
    word[0] = most;
    const largest = float[0] as number;
    output.setFloat16(to, largest / 127, true);
    const gain = largest === 0 ? 0 : 127 / largest;
    // Truncating a positive number is quicker than Math.round, and a byte drops the 256.
    for (let at = 0; at < BLOCK; at++) blocks[to + 2 + at] = ((values[from + at] as number) * gain + 256.5) | 0;
  }
  return blocks;
}

export function decodeBlocks(type: IntegerType, blocks: Uint8Array): Float32Array {
  const { bytes } = TENSOR_TYPES[type];
  const input = viewOf(blocks);
  const values = scratchFloats((blocks.length / bytes) * BLOCK);
  for (let from = 0, to = 0; from < blocks.length; from += bytes, to += BLOCK) {
    const scale = input.getFloat16(from, true);
    if (type === "Q8_0") {
      for (let at = 0; at < BLOCK; at++) values[to + at] = scale * input.getInt8(from + 2 + at);
      continue;
    }
    const offset = type === "Q4_0" ? -8 * scale : input.getFloat16(from + 2, true);
    for (let at = 0; at < 16; at++) {
      const pair = blocks[from + bytes - 16 + at] as number;
      values[to + at] = scale * (pair & 15) + offset;
      values[to + at + 16] = scale * (pair >> 4) + offset;
    }
  }
  return values;
}

// Random weights of any size, as each kind of checkpoint stores them.

import { randomBytes } from "node:crypto";
import type { SafetensorsEntry } from "../tests/support/write-safetensors.ts";

export interface Layout {
  readonly config?: object;
  store(rows: number, columns: number): Record<string, SafetensorsEntry>;
}

const GROUP = 128;
const bits = new Uint16Array(randomBytes(1 << 24).buffer);
const noise = (change: (bits: number) => number): Uint8Array => new Uint8Array(bits.map(change).buffer);
/** About 0.01 in BF16; a scale of about 0.001 in F16; bytes that are no NaN in FP8; GPTQ's middle zero point. */
const [weights, scales, codes, middles] = [
  noise((bits) => (bits & 0x80ff) | 0x3c00),
  noise((bits) => (bits & 0x3ff) | 0x1400),
  noise((bits) => bits & 0xfefe),
  noise(() => 0x7777),
];

function filled(dtype: string, from: Uint8Array, ...shape: number[]): SafetensorsEntry {
  const bytes = shape.reduce((count, extent) => count * extent, Number(/\d+/.exec(dtype)?.[0]) / 8);
  const pieces = Math.ceil(bytes / from.length);
  return { dtype, shape, data: Array.from({ length: pieces }, (_, at) => from.subarray(0, bytes - at * from.length)) };
}

export const floats = (...shape: number[]): SafetensorsEntry => filled("BF16", weights, ...shape);

function gptq(desc_act: boolean): Layout {
  return {
    config: { quant_method: "gptq", bits: 4, group_size: GROUP, desc_act },
    store(rows, columns) {
      const order = Int32Array.from({ length: columns }, (_, at) => (desc_act ? at % (columns / GROUP) : at / GROUP));
      return {
        qweight: filled("I32", codes, columns / 8, rows),
        qzeros: filled("I32", middles, columns / GROUP, rows / 8),
        scales: filled("F16", scales, columns / GROUP, rows),
        g_idx: filled("I32", new Uint8Array(order.buffer), columns),
      };
    },
  };
}

export const LAYOUTS: Readonly<Record<string, Layout>> = {
  BF16: { store: (rows, columns) => ({ weight: floats(rows, columns) }) },
  FP8: {
    config: { quant_method: "fp8", weight_block_size: [GROUP, GROUP] },
    store: (rows, columns) => ({
      weight: filled("F8_E4M3", codes, rows, columns),
      weight_scale_inv: filled("F16", scales, rows / GROUP, columns / GROUP),
    }),
  },
  AWQ: {
    config: { quant_method: "awq", bits: 4, group_size: GROUP },
    store: (rows, columns) => ({
      qweight: filled("I32", codes, columns, rows / 8),
      qzeros: filled("I32", codes, columns / GROUP, rows / 8),
      scales: filled("F16", scales, columns / GROUP, rows),
    }),
  },
  GPTQ: gptq(false),
  "GPTQ with desc_act": gptq(true),
  "compressed-tensors W4A16": {
    config: { quant_method: "compressed-tensors", config_groups: { all: { weights: { type: "int", num_bits: 4 } } } },
    store: (rows, columns) => ({
      weight_packed: filled("I32", codes, rows, columns / 8),
      weight_scale: filled("F16", scales, rows, columns / GROUP),
    }),
  },
};

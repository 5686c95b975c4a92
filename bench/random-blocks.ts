// Random weights in each of ggml's storage types, written as blocks with no quantiser.

import { seededIntegers } from "../cli/load/random.ts";
import { TENSOR_TYPES } from "../models/gguf/format.ts";

/** Turns the random bytes of the block at `at` into weights with a mean of 0 and about this standard deviation. */
type Finish = (pool: DataView, at: number, deviation: number) => void;

/** The root mean squares of uniform whole numbers, and of the sixteen FP4 values as ggml doubles them. */
const rms = { signed4: 4.61, signed6: 18.5, unsigned6: 36.5, signed8: 73.6, fp4: 5.85 };

/** The layouts are those of ggml-common.h. */
const finishes = {
  F32(pool, at, deviation) {
    pool.setFloat32(at, (pool.getInt32(at, true) / 2 ** 31) * Math.sqrt(3) * deviation, true);
  },
  BF16(pool, at, deviation) {
    scratch.setFloat32(0, (pool.getInt16(at, true) / 2 ** 15) * Math.sqrt(3) * deviation);
    pool.setUint16(at, (scratch.getUint32(0) + 0x8000) >>> 16, true);
  },
  Q8_0(pool, at, deviation) {
    pool.setFloat16(at, deviation / rms.signed8, true);
    // No quantiser writes -128.
    for (let weight = at + 2; weight < at + 34; weight++) if (pool.getInt8(weight) === -128) pool.setInt8(weight, 0);
  },
  Q4_0(pool, at, deviation) {
    // The values run from -8 to 7, so the scale's sign has to be random.
    pool.setFloat16(at, (pool.getInt8(at) < 0 ? -deviation : deviation) / rms.signed4, true);
  },
  Q4_K(pool, at, deviation) {
    const scale = deviation / rms.unsigned6 / rms.signed4;
    pool.setFloat16(at, scale, true);
    pool.setFloat16(at + 2, 7.5 * scale, true);
    // Each sub-block's 6-bit minimum is made equal to its scale, which centres its values.
    pool.setUint32(at + 8, pool.getUint32(at + 4));
    pool.setUint32(at + 12, (pool.getUint32(at + 12) & 0x0f0f0f0f) * 0x11);
  },
  Q6_K(pool, at, deviation) {
    pool.setFloat16(at + 208, deviation / rms.signed8 / rms.signed6, true);
  },
  MXFP4(pool, at, deviation) {
    pool.setUint8(at, 128 + Math.round(Math.log2(deviation / rms.fp4)));
  },
  NVFP4(pool, at, deviation) {
    // The first 16 codes of E4M3 are steps of 2^-9, which ggml halves.
    pool.setUint32(at, Math.min(16, Math.round((1024 * deviation) / rms.fp4)) * 0x01010101);
  },
} satisfies Record<string, Finish>;

export type RandomType = keyof typeof finishes;

const scratch = new DataView(new ArrayBuffer(4));
const poolBytes = 1 << 24;

function makePool(type: RandomType, deviation: number, seed: number): Uint8Array {
  const between = seededIntegers(seed);
  const pool = new Uint8Array(poolBytes);
  for (let at = 0; at < poolBytes; at++) pool[at] = between(0, 255);
  const [view, { bytes }] = [new DataView(pool.buffer), TENSOR_TYPES[type]];
  for (let at = 0; at + bytes <= poolBytes; at += bytes) finishes[type](view, at, deviation);
  return pool;
}

/** A source of any number of weights. They are runs from random places in a pool, so a model is made at disk speed. */
export function randomWeights(): (type: RandomType, count: number, deviation: number) => Iterable<Uint8Array> {
  const between = seededIntegers(7);
  const pools = new Map<string, Uint8Array>();
  return function* (type, count, deviation) {
    const key = `${type} ${deviation}`;
    const pool = pools.get(key) ?? makePool(type, deviation, between(0, 2 ** 30));
    pools.set(key, pool);
    const { weights, bytes } = TENSOR_TYPES[type];
    const run = Math.floor(poolBytes / bytes / 2);
    for (let left = count / weights; left > 0; left -= run) {
      const start = between(0, run) * bytes;
      yield pool.subarray(start, start + Math.min(left, run) * bytes);
    }
  };
}

// Reads safetensors files.
// A safetensors file: the header's length as a u64, the header, then the data. The header is JSON:
//   {"lm_head.weight": {"dtype": "BF16", "shape": [8, 4], "data_offsets": [0, 64]}, "__metadata__": {}}

import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import { isObject } from "../../../common/json.ts";
import { SetupError } from "../../../common/setup-error.ts";
import { parseJsonFields } from "../../files/json-fields.ts";
import { elementCount } from "../../gguf/format.ts";
import { scratch } from "../tensors/scratch.ts";

export interface Shard {
  readonly path: string;
  readonly file: number;
}

/** A tensor as the checkpoint stores it. */
export interface TensorEntry {
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly shard: Shard;
  readonly offset: number;
  readonly bytes: number;
}

/** The format's own limit. */
const LONGEST_HEADER = 100_000_000;

const ELEMENT_BYTES: Readonly<Record<string, number>> = {
  ...{ F32: 4, F16: 2, BF16: 2, F8_E4M3: 1, F8_E5M2: 1, F8_E8M0: 1 },
  ...{ I64: 8, I32: 4, I8: 1, U8: 1 },
};

function fault({ path }: Shard, what: string): SetupError {
  return new SetupError(`${path} ${what}. Delete it and download it again.`);
}

function isSizes(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((size) => Number.isSafeInteger(size) && size >= 0);
}

export function openShards(folder: string, files: readonly string[]): readonly Shard[] & Disposable {
  const shards = files.map((file) => join(folder, file)).map((path) => ({ path, file: openSync(path, "r") }));
  return Object.assign(shards, {
    [Symbol.dispose]() {
      for (const { file } of shards) closeSync(file);
    },
  });
}

export function readEntries(shard: Shard): TensorEntry[] {
  const { size } = fstatSync(shard.file);
  const start = Buffer.from(readBytes(shard, 0, 8));
  if (start.toString() === "version ") {
    throw new SetupError(`${shard.path} is a Git LFS pointer, not the weights. Run \`git lfs pull\` in its folder.`);
  }
  const length = Number(start.readBigUInt64LE());
  if (length > LONGEST_HEADER) throw fault(shard, "is not a safetensors file");
  if (8 + length > size) throw fault(shard, `is truncated: it ends at byte ${size}`);
  const header = parseJsonFields(new TextDecoder().decode(readBytes(shard, 8, length)), `The header of ${shard.path}`);
  const names = Object.keys(header.json).filter((name) => name !== "__metadata__");
  return names.map((name) => {
    const item = header.json[name];
    const { dtype, shape, data_offsets: offsets } = isObject(item) ? item : ({} as Record<string, undefined>);
    if (typeof dtype !== "string" || !isSizes(shape) || !isSizes(offsets)) throw fault(shard, `misdescribes ${name}`);
    const [from = 0, to = 0] = offsets;
    if (to < from) throw fault(shard, `misdescribes ${name}`);
    const entry = { name, dtype, shape, shard, offset: 8 + length + from, bytes: to - from };
    if (Object.hasOwn(ELEMENT_BYTES, dtype) && entry.bytes !== elementCount(shape) * (ELEMENT_BYTES[dtype] as number)) {
      throw fault(shard, `gives ${name} ${entry.bytes} bytes, which does not fit its shape`);
    }
    if (entry.offset + entry.bytes > size) throw fault(shard, `is truncated: it ends at byte ${size}, before ${name}`);
    return entry;
  });
}

export function readInto(target: Uint8Array, shard: Shard, position: number): Uint8Array {
  for (let done = 0; done < target.length; ) {
    const count = readSync(shard.file, target, done, target.length - done, position + done);
    if (count === 0) throw fault(shard, `is truncated: it ends at byte ${position + done}`);
    done += count;
  }
  return target;
}

export function readBytes(shard: Shard, position: number, length: number): Uint8Array {
  return readInto(scratch(length), shard, position);
}

/** All of a small tensor of integers. */
export function readIntegers({ name, dtype, shard, offset, bytes }: TensorEntry): Int32Array {
  if (dtype !== "I32" && dtype !== "I64") throw fault(shard, `stores ${name} as ${dtype}, and not as integers`);
  const { buffer, byteOffset } = readBytes(shard, offset, bytes);
  const words = new Int32Array(buffer, byteOffset, bytes / 4);
  return dtype === "I32" ? words : words.filter((_, at) => at % 2 === 0);
}

/** Rows that lie within this many bytes of each other come in one read, in whatever order they were asked for. */
const NEARBY_BYTES = 1 << 18;
const nearby = new Uint8Array(NEARBY_BYTES);

/** Reads rows of `rowBytes` each from a stored tensor. */
export function readRows({ shard, offset }: TensorEntry, rowBytes: number, indices: readonly number[]): Uint8Array {
  const rows = scratch(indices.length * rowBytes);
  for (let first = 0, end = 1; first < indices.length; first = end++) {
    let low = indices[first] as number;
    let high = low;
    let consecutive = true;
    for (; end < indices.length; end++) {
      const row = indices[end] as number;
      const follows: boolean = consecutive && row === high + 1;
      if (!follows && (Math.max(high, row) - Math.min(low, row) + 1) * rowBytes > NEARBY_BYTES) break;
      [low, high, consecutive] = [Math.min(low, row), Math.max(high, row), follows];
    }
    const target = consecutive ? rows.subarray(first * rowBytes) : nearby;
    readInto(target.subarray(0, (high - low + 1) * rowBytes), shard, offset + low * rowBytes);
    for (let at = first; at < end && !consecutive; at++) {
      const from = ((indices[at] as number) - low) * rowBytes;
      rows.set(nearby.subarray(from, from + rowBytes), at * rowBytes);
    }
  }
  return rows;
}

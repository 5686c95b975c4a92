// Reads a GGUF file's header.

import { closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import {
  ALIGNMENT,
  alignUp,
  MAGIC,
  TENSOR_TYPES,
  type TensorInfo,
  type TensorType,
  tensorBytes,
  VALUE_TYPES,
} from "./format.ts";

export type GgufValue = string | number | boolean | readonly GgufValue[];

export interface StoredTensor extends TensorInfo {
  /** From the start of the file. */
  readonly offset: number;
}

export interface GgufHeader {
  readonly metadata: ReadonlyMap<string, GgufValue>;
  readonly tensors: readonly StoredTensor[];
}

const TYPE_NAMES = new Map<number, TensorType>(
  Object.entries(TENSOR_TYPES).map(([name, { id }]) => [id, name as TensorType]),
);

const SCALARS: Readonly<Record<number, { size: number; read(bytes: Buffer, at: number): number | boolean }>> = {
  [VALUE_TYPES.u8]: { size: 1, read: (bytes, at) => bytes.readUInt8(at) },
  [VALUE_TYPES.i8]: { size: 1, read: (bytes, at) => bytes.readInt8(at) },
  [VALUE_TYPES.u16]: { size: 2, read: (bytes, at) => bytes.readUInt16LE(at) },
  [VALUE_TYPES.i16]: { size: 2, read: (bytes, at) => bytes.readInt16LE(at) },
  [VALUE_TYPES.u32]: { size: 4, read: (bytes, at) => bytes.readUInt32LE(at) },
  [VALUE_TYPES.i32]: { size: 4, read: (bytes, at) => bytes.readInt32LE(at) },
  [VALUE_TYPES.f32]: { size: 4, read: (bytes, at) => bytes.readFloatLE(at) },
  [VALUE_TYPES.bool]: { size: 1, read: (bytes, at) => bytes.readUInt8(at) !== 0 },
  [VALUE_TYPES.u64]: { size: 8, read: (bytes, at) => Number(bytes.readBigUInt64LE(at)) },
  [VALUE_TYPES.i64]: { size: 8, read: (bytes, at) => Number(bytes.readBigInt64LE(at)) },
  [VALUE_TYPES.f64]: { size: 8, read: (bytes, at) => bytes.readDoubleLE(at) },
};

/**
 * Reads a GGUF file's keys and its list of tensors, and checks that the file is long enough to hold them.
 * Arrays are stepped over unless `wantsArray` asks for them, since decoding a vocabulary would slow every start.
 */
export function readGgufHeader(path: string, wantsArray: (key: string) => boolean = () => false): GgufHeader {
  const file = openSync(path, "r");
  try {
    return parseHeader(new Cursor(file, path), wantsArray);
  } finally {
    closeSync(file);
  }
}

/** Whether the start of a GGUF file, which is all that `path` has, is enough to read its header or to find fault with it. */
export function hasWholeHeader(path: string): boolean {
  try {
    return statSync(path).size > 0 && readGgufHeader(path) !== undefined;
  } catch (error) {
    if (error instanceof SetupError) return !(error instanceof CutOff);
    throw error;
  }
}

class CutOff extends SetupError {}

function parseHeader(input: Cursor, wantsArray: (key: string) => boolean): GgufHeader {
  if (input.size < 4 || input.u32() !== MAGIC) throw input.fault('is not a GGUF file: it does not start with "GGUF"');
  const version = input.u32();
  if (version !== 2 && version !== 3) throw input.fault(`is GGUF version ${version}, and only 2 and 3 load`);
  const tensorCount = input.count("tensors");
  const metadata = new Map<string, GgufValue>();
  for (let left = input.count("keys"); left > 0; left--) {
    const key = input.string();
    const type = input.u32();
    if (type !== VALUE_TYPES.array) metadata.set(key, readItem(input, type));
    else if (wantsArray(key)) metadata.set(key, readArray(input));
    else skipArray(input);
  }
  const listed: StoredTensor[] = [];
  while (listed.length < tensorCount) listed.push(readTensor(input));
  const alignment = metadata.get("general.alignment") ?? ALIGNMENT;
  if (typeof alignment !== "number" || !/^10*$/.test(alignment.toString(2))) {
    throw input.fault(`is damaged: its alignment is ${String(alignment).slice(0, 40)}, which is no power of two`);
  }
  const dataStart = alignUp(input.position, alignment);
  const tensors = listed.map((tensor) => ({ ...tensor, offset: dataStart + tensor.offset }));
  const end = tensors.reduce((last, tensor) => Math.max(last, tensor.offset + tensorBytes(tensor)), 0);
  if (end > input.size) throw input.fault(`is truncated: it has ${input.size} bytes and its tensors need ${end}`);
  return { metadata, tensors };
}

function readItem(input: Cursor, type: number): GgufValue {
  return type === VALUE_TYPES.string ? input.string() : input.scalar(type);
}

function readArray(input: Cursor): GgufValue[] {
  const type = input.u32();
  const items: GgufValue[] = [];
  for (let left = input.count("items"); left > 0; left--) items.push(readItem(input, type));
  return items;
}

function skipArray(input: Cursor): void {
  const type = input.u32();
  if (type === VALUE_TYPES.string) input.skipStrings(input.count("items"));
  else input.skip(input.u64() * input.scalarType(type).size);
}

function readTensor(input: Cursor): StoredTensor {
  const name = input.string();
  const rank = input.u32();
  if (rank > 4) throw input.fault(`is damaged: tensor ${name} has ${rank} dimensions`);
  const shape = Array.from({ length: rank }, () => input.u64()).reverse();
  const id = input.u32();
  const type = TYPE_NAMES.get(id);
  if (!type) throw input.fault(`stores ${name} as ggml type ${id}, which this version cannot load`);
  return { name, type, shape, offset: input.u64() };
}

const WINDOW_BYTES = 1 << 18;
const LONGEST_STRING = 1 << 28;
/** Far above any model's. A damaged count would have gigabytes of weights read as a header. */
const MOST = { keys: 1 << 20, tensors: 1 << 20, items: 1 << 24 } as const;

/** Reads forward through a file by way of one window on it. */
class Cursor {
  readonly size: number;
  position = 0;
  #window = Buffer.allocUnsafe(WINDOW_BYTES);
  #start = 0;
  #end = 0;

  constructor(
    readonly file: number,
    readonly path: string,
  ) {
    this.size = fstatSync(file).size;
  }

  fault(what: string, Kind: typeof SetupError = SetupError): SetupError {
    return new Kind(`${this.path} ${what}. Download or convert the model again.`);
  }

  scalarType(type: number): (typeof SCALARS)[number] {
    const scalar = SCALARS[type];
    if (!scalar) throw this.fault(`is damaged: it has a value of unknown type ${type} near byte ${this.position}`);
    return scalar;
  }

  scalar(type: number): number | boolean {
    const { size, read } = this.scalarType(type);
    const at = this.#take(size);
    return read(this.#window, at);
  }

  u32(): number {
    return Number(this.scalar(VALUE_TYPES.u32));
  }

  u64(): number {
    return this.u32() + this.u32() * 2 ** 32;
  }

  count(what: keyof typeof MOST): number {
    const count = this.u64();
    if (count > MOST[what]) throw this.fault(`is damaged: it lists ${count} ${what} near byte ${this.position}`);
    return count;
  }

  string(): string {
    const length = this.u64();
    if (length > LONGEST_STRING) throw this.fault(`is damaged: it has a string of ${length} bytes`);
    const at = this.#take(length);
    return this.#window.toString("utf8", at, at + length);
  }

  /** The hot loop of a start: it hops from length to length inside the window. */
  skipStrings(count: number): void {
    for (let left = count; left > 0; ) {
      let at = this.#take(8);
      const view = new DataView(this.#window.buffer, this.#window.byteOffset);
      for (const last = this.#end - this.#start - 8; left > 0 && at <= last; left--) {
        at += 8 + view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32;
      }
      this.skip(this.#start + at - this.position);
    }
  }

  skip(length: number): void {
    this.position += length;
    if (this.position > this.size) throw this.fault(`is truncated: its header is cut off at byte ${this.size}`, CutOff);
  }

  /** Steps over `length` bytes, and gives their place in the window. */
  #take(length: number): number {
    const start = this.position;
    this.skip(length);
    if (this.position > this.#end) {
      if (length > this.#window.length) this.#window = Buffer.allocUnsafe(length);
      this.#start = start;
      this.#end = this.#start + readSync(this.file, this.#window, 0, this.#window.length, this.#start);
    }
    return start - this.#start;
  }
}

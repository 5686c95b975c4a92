// Writes a GGUF file.

import { closeSync, fsyncSync, openSync, truncateSync, writeFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { ALIGNMENT, alignUp, MAGIC, TENSOR_TYPES, type TensorInfo, tensorBytes, VALUE_TYPES } from "./format.ts";

/** libllama checks each key's exact type, so a number must say which it is: `{ u32: 12 }`, `{ f32: 1e-6 }`. */
export type MetadataValue =
  | string
  | boolean
  | { readonly u32: number }
  | { readonly i32: number }
  | { readonly f32: number }
  | readonly string[]
  | Uint8Array
  | Int32Array
  | Float32Array;

/** Keys whose value is undefined are left out. */
export type Metadata = Readonly<Record<string, MetadataValue | undefined>>;

export interface GgufTensor extends TensorInfo {
  /** The tensor's bytes, in order. A chunk is written before the next is asked for, so one buffer can serve all. */
  chunks(): Iterable<ArrayBufferView>;
}

/** Writes a GGUF file, holding one chunk at a time. A file that fails midway is the caller's to remove. */
export async function writeGguf(
  path: string,
  metadata: Metadata,
  tensors: readonly GgufTensor[],
  onWritten: (bytes: number) => void = () => {},
): Promise<void> {
  const header = encodeHeader(metadata, tensors);
  const file = openSync(path, "w");
  try {
    writeFileSync(file, header);
    for (const tensor of tensors) {
      let written = 0;
      for (const chunk of tensor.chunks()) {
        writeFileSync(file, bytesOf(chunk));
        written += chunk.byteLength;
        onWritten(chunk.byteLength);
        await setImmediate(); // Lets signal handlers and timers run during a conversion of many minutes.
      }
      const due = tensorBytes(tensor);
      if (written !== due) throw new Error(`tensor ${tensor.name} gave ${written} bytes; its shape needs ${due}`);
      writeFileSync(file, new Uint8Array(alignUp(written) - written));
    }
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/** Writes only the header, in a sparse file of the full size. */
export function writeGgufOutline(path: string, metadata: Metadata, tensors: readonly TensorInfo[]): void {
  const header = encodeHeader(metadata, tensors);
  writeFileSync(path, header);
  truncateSync(
    path,
    tensors.reduce((size, tensor) => size + alignUp(tensorBytes(tensor)), header.length),
  );
}

function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

function encodeHeader(metadata: Metadata, tensors: readonly TensorInfo[]): Uint8Array {
  const entries = Object.entries(metadata).filter((entry): entry is [string, MetadataValue] => entry[1] !== undefined);
  const out = new Encoder();
  out.u32(MAGIC).u32(3).u64(tensors.length).u64(entries.length);
  for (const [key, value] of entries) encodeValue(out.string(key), value);
  let offset = 0;
  for (const tensor of tensors) {
    const { id, weights } = TENSOR_TYPES[tensor.type];
    if ((tensor.shape.at(-1) ?? 1) % weights !== 0) {
      throw new Error(`tensor ${tensor.name}: a row of ${tensor.type} must be a multiple of ${weights} long`);
    }
    out.string(tensor.name).u32(tensor.shape.length);
    for (const extent of tensor.shape.toReversed()) out.u64(extent);
    out.u32(id).u64(offset);
    offset += alignUp(tensorBytes(tensor));
  }
  return out.finish();
}

function encodeValue(out: Encoder, value: MetadataValue): Encoder {
  if (typeof value === "string") return out.u32(VALUE_TYPES.string).string(value);
  if (typeof value === "boolean") return out.u32(VALUE_TYPES.bool).raw(Uint8Array.of(Number(value)));
  if ("u32" in value) return out.u32(VALUE_TYPES.u32).u32(value.u32);
  if ("i32" in value) return out.u32(VALUE_TYPES.i32).raw(Int32Array.of(value.i32));
  if ("f32" in value) return out.u32(VALUE_TYPES.f32).raw(Float32Array.of(value.f32));
  out.u32(VALUE_TYPES.array);
  if (value instanceof Uint8Array) return out.u32(VALUE_TYPES.u8).u64(value.length).raw(value);
  if (value instanceof Int32Array) return out.u32(VALUE_TYPES.i32).u64(value.length).raw(value);
  if (value instanceof Float32Array) return out.u32(VALUE_TYPES.f32).u64(value.length).raw(value);
  out.u32(VALUE_TYPES.string).u64(value.length);
  for (const item of value) out.string(item);
  return out;
}

/** A buffer that grows. A vocabulary is half a million strings, too many to allocate one by one. */
class Encoder {
  #buffer = Buffer.alloc(1 << 16);
  #length = 0;

  u32(value: number): this {
    this.#length = this.#room(4).writeUInt32LE(value, this.#length);
    return this;
  }

  u64(value: number): this {
    return this.u32(value % 2 ** 32).u32(Math.floor(value / 2 ** 32));
  }

  string(text: string): this {
    const size = Buffer.byteLength(text);
    this.u64(size).#room(size).write(text, this.#length, size);
    this.#length += size;
    return this;
  }

  raw(view: ArrayBufferView): this {
    this.#room(view.byteLength).set(bytesOf(view), this.#length);
    this.#length += view.byteLength;
    return this;
  }

  /** The bytes so far, padded with zeros to where tensor data may start. */
  finish(): Uint8Array {
    return this.#room(ALIGNMENT).subarray(0, alignUp(this.#length));
  }

  #room(size: number): Buffer {
    if (this.#length + size > this.#buffer.length) {
      this.#buffer = Buffer.concat([this.#buffer], 2 * (this.#length + size));
    }
    return this.#buffer;
  }
}

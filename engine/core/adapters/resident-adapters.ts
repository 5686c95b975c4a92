// The LoRA adapters that are in memory, and the one that the context is using. The least recently used gives way.

import { closeSync, openSync, readSync } from "node:fs";
import { Adapter, adapt } from "../../../ffi/adapter.ts";
import type { Context } from "../../../ffi/context.ts";
import type { Model } from "../../../ffi/model.ts";
import { tensorBytes } from "../../../models/gguf/format.ts";
import { readGgufHeader, type StoredTensor } from "../../../models/gguf/read.ts";
import type { AdapterFile } from "../../protocol/job.ts";

interface Resident {
  readonly adapter: Adapter;
  readonly bytes: number;
  /** Each pair that has not been read, with the name of the tensor that it adapts. */
  readonly unread: { readonly name: string; readonly a: StoredTensor; readonly b: StoredTensor }[];
}

/** The server holds each adapter's file, so one that was evicted, or lost in a crash, is simply read again. */
export class ResidentAdapters {
  /** In order of last use. */
  private readonly resident = new Map<number, Resident>();
  /** Those that were evicted half read. Each is read in one go next time, or busy ones could keep it out for ever. */
  private readonly interrupted = new Set<number>();
  private current: number | undefined;

  constructor(
    private readonly model: Model,
    private readonly context: Context,
    private readonly roomBytes: number,
  ) {}

  /** Makes the passes to come use this adapter, or none. If it throws, they use none. */
  use(file: AdapterFile | undefined): void {
    if (file?.id === this.current) return;
    if (file !== undefined) this.read(file, Number.POSITIVE_INFINITY);
    this.current = file?.id;
    try {
      adapt(this.context, file && this.resident.get(file.id)?.adapter);
    } catch (error) {
      if (file !== undefined) this.forget(file.id);
      throw error;
    }
  }

  /** Reads more of an adapter, for about so long. True once it is whole. */
  read(file: AdapterFile, milliseconds: number): boolean {
    const deadline = this.interrupted.delete(file.id) ? Number.POSITIVE_INFINITY : performance.now() + milliseconds;
    const resident = this.resident.get(file.id) ?? this.allocate(file);
    this.resident.delete(file.id);
    this.resident.set(file.id, resident);
    const { adapter, unread } = resident;
    if (unread.length === 0) return true;
    const descriptor = openSync(file.path, "r");
    const bytesOf = (tensor: StoredTensor): Uint8Array => {
      const bytes = new Uint8Array(tensorBytes(tensor));
      if (readSync(descriptor, bytes, 0, bytes.length, tensor.offset) === bytes.length) return bytes;
      throw new Error(`Its converted file ends inside ${tensor.name}`);
    };
    try {
      for (let pair = unread[0]; pair !== undefined; pair = unread[0]) {
        adapter.fill(this.context, pair.name, bytesOf(pair.a), bytesOf(pair.b));
        unread.shift();
        if (performance.now() > deadline) break;
      }
    } finally {
      closeSync(descriptor);
    }
    return unread.length === 0;
  }

  forget(id: number): void {
    if (id === this.current) this.use(undefined);
    this.resident.get(id)?.adapter.free();
    this.resident.delete(id);
  }

  private allocate({ path }: AdapterFile): Resident {
    const { tensors } = readGgufHeader(path);
    const bytes = tensors.reduce((sum, tensor) => sum + tensorBytes(tensor), 0);
    let free = this.resident.values().reduce((left, other) => left - other.bytes, this.roomBytes);
    for (const [id, other] of this.resident) {
      if (free >= bytes) break;
      if (other.unread.length > 0) this.interrupted.add(id);
      this.forget(id);
      free += other.bytes;
    }
    // Each A is followed by its B.
    const unread = tensors.flatMap((b, at) => {
      const a = at % 2 === 1 ? tensors[at - 1] : undefined;
      return a === undefined ? [] : [{ name: b.name.replace(/\.lora_b$/, ""), a, b }];
    });
    const ranks = new Map(unread.map(({ name, b }) => [name, b.shape.at(-1) ?? 0]));
    return { adapter: new Adapter(this.model, ranks), bytes, unread };
  }
}

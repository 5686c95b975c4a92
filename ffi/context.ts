// Binds a libllama context: the KV cache, and the forward pass.

import type { Gpu } from "./devices.ts";
import { failure, native, required, takeComplaint } from "./library.ts";
import type { Model } from "./model.ts";
import { NativeError } from "./native-error.ts";
import type { Handle } from "./symbols.ts";
import type { Threads } from "./threads.ts";

/** Values of `ggml_type`. */
const cacheTypes = { f32: 0, f16: 1, bf16: 30, q8_0: 8, q4_0: 2 } as const;
export type CacheType = keyof typeof cacheTypes;

export interface ContextShape {
  /** The cache's size in tokens, shared by all slots. */
  readonly cells: number;
  /** How many sequences it can tell apart. At most 256. */
  readonly slots: number;
  /** The most tokens in one forward pass, and the most of them that give logits. */
  readonly batch: number;
  readonly rows: number;
  /** How many tokens a recurrent state should be able to take back. */
  readonly rollback: number;
  readonly cacheType: CacheType;
  /** Whether to use the fused attention kernel, where the device has one for the model. */
  readonly fusedAttention: boolean;
  /**
   * How attention finds a token's cells. A `mask` spans the whole cache. `tables` list each slot's own, for our CPU
   * kernel, and give way to a mask if the model needs one. `paged` is tables on a GPU, which then also keeps the logits.
   */
  readonly lookup: "mask" | "tables" | "paged";
  /** The most cells in one slot. */
  readonly longest: number;
}

/** A paged context has this many more cells than its shape says, for the tokens that pad a step. */
const paddingCells = 256;

/** A copy, in host memory, of a slot or of only its running state. */
export interface Snapshot {
  readonly bytes: number;
  /** False if the cache has no room for it. */
  loadInto(slot: number): boolean;
  free(): void;
}

/** What a forward pass reads in place of tokens. */
export interface ImageRows {
  readonly rows: Float32Array;
  /** Under M-RoPE, four planes of them. */
  readonly positions: Int32Array;
  readonly bidirectional: boolean;
}

/** A model's cache, and its forward pass. */
export class Context {
  private readonly library = native();
  private readonly handle: Handle;
  private readonly tokens: Int32Array;
  private readonly positions: Int32Array;
  private readonly slots: Int32Array;
  private readonly wantsLogits: Int8Array;
  readonly lookup: ContextShape["lookup"];
  /** Present if the logits stay on the GPU. */
  readonly deviceSampler: Handle | undefined;
  /** How many tokens wait for the next forward pass. */
  fed = 0;

  constructor(
    model: Model,
    readonly shape: ContextShape,
  ) {
    const { cells, slots, batch, rows, rollback, cacheType, fusedAttention, lookup, longest } = shape;
    const spare = lookup === "paged" ? paddingCells : 0;
    const sizes = [
      cells + spare,
      slots,
      batch,
      rows,
      rollback,
      cacheTypes[cacheType],
      fusedAttention ? -1 : 0,
    ] as const;
    let handle = lookup === "mask" ? 0n : this.library.pl_context_new(model.handle, ...sizes, longest + spare);
    if (lookup === "paged" && handle === 0n) throw new NativeError(takeComplaint());
    this.lookup = handle === 0n ? "mask" : lookup;
    takeComplaint();
    handle ||= this.library.pl_context_new(model.handle, ...sizes, 0);
    this.handle = required(handle, `Cannot make a ${cacheType} cache of ${cells} tokens`);
    this.deviceSampler = this.library.pl_context_sampler(this.handle) || undefined;
    this.tokens = new Int32Array(batch);
    this.positions = new Int32Array(batch);
    this.slots = new Int32Array(batch);
    this.wantsLogits = new Int8Array(batch);
  }

  /** The rollback that the architecture granted. */
  get rollback(): number {
    return this.library.pl_context_rollback(this.handle);
  }

  /** The memory that the model and this context take on a GPU, or on the host. */
  bytesOn(gpu: Gpu | undefined): number {
    return this.library.pl_context_bytes(this.handle, gpu?.handle ?? 0n);
  }

  useThreads(threads: Threads): void {
    this.library.pl_context_use_threads(this.handle, this.library.pl_threads_pool(threads.handle), threads.count);
  }

  /** For a paged context: how far its attention kernel is from ggml's, as a share of the largest result. */
  testKernel(): number {
    const difference = this.library.pl_context_test_kernel(this.handle);
    if (difference < 0) throw new NativeError(takeComplaint());
    return difference;
  }

  /** Adds a token to the next forward pass. For a paged context it may be a `lateToken`. */
  feed(token: number, slot: number, position: number, wantsLogits: boolean): void {
    this.tokens[this.fed] = token;
    this.slots[this.fed] = slot;
    this.positions[this.fed] = position;
    this.wantsLogits[this.fed] = wantsLogits ? 1 : 0;
    this.fed++;
  }

  /** A GPU may still be running the pass when this returns. With an `image`, the fed tokens and positions are unused. */
  decode(image?: ImageRows): void {
    const { library, handle, fed: count, slots, wantsLogits } = this;
    this.fed = 0;
    const status = image
      ? library.pl_decode_rows(handle, count, image.rows, image.positions, slots, wantsLogits, image.bidirectional)
      : library.pl_decode(handle, count, this.tokens, this.positions, slots, wantsLogits);
    if (status !== 0) throw failure(`A forward pass over ${count} tokens failed with status ${status}`);
  }

  wait(): void {
    this.library.pl_context_wait(this.handle);
  }

  /** The row of a token of the last forward pass. */
  logits(index: number): Handle {
    return required(this.library.pl_logits(this.handle, index), `Token ${index} has no logits`);
  }

  /** Makes the cells of `from` at positions [start, end) belong to `to` as well. Copies nothing. */
  share(from: number, to: number, start: number, end: number): void {
    this.library.pl_slot_share(this.handle, from, to, start, end);
  }

  /** Removes positions from `start` to `end`, or to the last. False if a recurrent state cannot go back so far. */
  remove(slot: number, start: number, end = -1): boolean {
    return this.library.pl_slot_remove(this.handle, slot, start, end);
  }

  /** Undefined if it would take more than `limit` bytes. */
  snapshot(slot: number, part: "all" | "state", limit: number): Snapshot | undefined {
    const { library, handle: context } = this;
    const bytes = library.pl_snapshot_size(context, slot, part === "state");
    const handle = bytes > limit ? 0n : library.pl_snapshot_take(context, slot, part === "state", bytes);
    if (handle === 0n) return undefined;
    return {
      bytes,
      loadInto(target: number): boolean {
        const loaded = library.pl_snapshot_load(context, target, handle);
        takeComplaint();
        return loaded;
      },
      free: () => library.pl_snapshot_free(handle),
    };
  }

  free(): void {
    this.library.pl_context_free(this.handle);
  }
}

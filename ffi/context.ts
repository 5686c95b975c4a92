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
  /** With this it also has a cache for its MTP head, with room for so many guesses in each slot. */
  readonly guesses?: number;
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

/** A row for each token of a pass. An MTP head reads both, and an image's rows replace the tokens. */
export interface Rows {
  readonly rows: Float32Array;
  /** Under M-RoPE there are four planes of positions. */
  readonly image?: { readonly positions: Int32Array; readonly bidirectional: boolean };
}

/** A model's cache, and its forward pass. What is done to a slot is done to its head's too. */
export class Context {
  private readonly library = native();
  readonly handle: Handle;
  private readonly tokens: Int32Array;
  private readonly positions: Int32Array;
  private readonly slots: Int32Array;
  private readonly wantsLogits: Int8Array;
  readonly lookup: ContextShape["lookup"];
  /** Present if the logits stay on the GPU. */
  readonly deviceSampler: Handle | undefined;
  /** How many tokens wait for the next forward pass. */
  fed = 0;
  private decoded = 0;
  readonly head: Context | undefined;

  constructor(
    model: Model,
    readonly shape: ContextShape,
    private readonly isHead = false,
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
      isHead,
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
    const { guesses, ...plain } = shape;
    if (isHead || guesses !== undefined) this.library.pl_context_keep_hidden(this.handle, !isHead);
    if (guesses === undefined) return;
    try {
      const room = { cells: cells + slots * guesses, longest: longest + guesses };
      this.head = new Context(model, { ...plain, ...room, rollback: 0 }, true);
    } catch (error) {
      this.free();
      throw error;
    }
  }

  /** The rollback that the architecture granted. */
  get rollback(): number {
    return this.library.pl_context_rollback(this.handle);
  }

  /** The memory that the model and this context take on a GPU, or on the host. */
  bytesOn(gpu: Gpu | undefined): number {
    return this.library.pl_context_bytes(this.handle, gpu?.handle ?? 0n, !this.isHead) + (this.head?.bytesOn(gpu) ?? 0);
  }

  useThreads(threads: Threads): void {
    this.library.pl_context_use_threads(this.handle, this.library.pl_threads_pool(threads.handle), threads.count);
    this.head?.useThreads(threads);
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

  /** A GPU may still be running the pass when this returns. */
  decode(given?: Rows): void {
    const { library, handle, fed: count, tokens, slots, wantsLogits } = this;
    [this.fed, this.decoded] = [0, count];
    const { positions = this.positions, bidirectional = false } = given?.image ?? {};
    const batch = [handle, count, tokens, positions, slots, wantsLogits] as const;
    const status = given
      ? library.pl_decode_rows(...batch, given.rows, given.image !== undefined, bidirectional)
      : library.pl_decode(...batch);
    if (status !== 0) throw failure(`A forward pass over ${count} tokens failed with status ${status}`);
  }

  wait(): void {
    this.library.pl_context_wait(this.handle);
  }

  /** For an MTP head: a row for each token of the last pass. Ask before another is fed, and before any logits. */
  hiddenRows(width: number): Float32Array {
    const rows = new Float32Array(this.decoded * width);
    if (this.library.pl_hidden_rows(this.handle, this.decoded, this.slots, rows, width)) return rows;
    throw failure("The forward pass kept no hidden rows");
  }

  /** The row of a token of the last forward pass. */
  logits(index: number): Handle {
    return required(this.library.pl_logits(this.handle, index), `Token ${index} has no logits`);
  }

  /** Makes the cells of `from` at positions [start, end) belong to `to` as well. Copies nothing. */
  share(from: number, to: number, start: number, end: number): void {
    this.library.pl_slot_share(this.handle, from, to, start, end);
    this.head?.share(from, to, start, end);
  }

  /** Removes positions from `start` to `end`, or to the last. False if a recurrent state cannot go back so far. */
  remove(slot: number, start: number, end = -1): boolean {
    this.head?.remove(slot, start, end);
    return this.library.pl_slot_remove(this.handle, slot, start, end);
  }

  /** Undefined if it would take more than `limit` bytes. */
  snapshot(slot: number, part: "all" | "state", limit: number): Snapshot | undefined {
    const { library, handle: context } = this;
    const bytes = library.pl_snapshot_size(context, slot, part === "state");
    const handle = bytes > limit ? 0n : library.pl_snapshot_take(context, slot, part === "state", bytes);
    if (handle === 0n) return undefined;
    // A head has no state apart from its cells.
    const head = part === "all" ? this.head?.snapshot(slot, part, Number.POSITIVE_INFINITY) : undefined;
    return {
      bytes: bytes + (head?.bytes ?? 0),
      loadInto: (target) => {
        const loaded = library.pl_snapshot_load(context, target, handle) && (head?.loadInto(target) ?? true);
        takeComplaint();
        if (!loaded && head !== undefined) this.remove(target, 0);
        return loaded;
      },
      free() {
        library.pl_snapshot_free(handle);
        head?.free();
      },
    };
  }

  free(): void {
    this.head?.free();
    this.library.pl_context_free(this.handle);
  }
}

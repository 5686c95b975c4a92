// Binds a vision tower. Each method takes one run of a tile's patches through one small graph.

import type { Gpu } from "./devices.ts";
import { cString, failure, native, required } from "./library.ts";
import type { Handle } from "./symbols.ts";
import type { Threads } from "./threads.ts";

/** In the order of the enums in native/vision/tower.cpp. */
const kinds = ["idefics3", "gemma3", "gemma4", "pixtral", "qwen2.5", "qwen3"] as const;
const activations = ["gelu", "quick_gelu", "silu"] as const;

export interface TowerShape {
  readonly kind: (typeof kinds)[number];
  readonly activation: (typeof activations)[number];
  readonly width: number;
  readonly heads: number;
  /** A patch's side in pixels, and a token's in patches. */
  readonly patch: number;
  readonly merge: number;
  readonly epsilon: number;
  readonly ropeBase: number;
  /** A byte of red, green or blue is multiplied by its scale, and then its offset is added. */
  readonly scale: readonly number[];
  readonly offset: readonly number[];
}

export interface Run {
  readonly first: number;
  readonly count: number;
}

/** A patch's position embedding is a weighted sum of rows of a table. Each term has an entry for every patch in turn. */
export interface Taps {
  readonly rows: Int32Array;
  readonly weights: Float32Array;
}

/** Rows of RGB bytes. */
export interface Pixels {
  readonly bytes: Uint8Array;
  readonly width: number;
  readonly height: number;
}

/** Bun passes no address for an empty array. */
const nothing = new Int32Array(1);

function check(succeeded: boolean): void {
  if (!succeeded) throw failure("The vision tower failed");
}

/** `places` has the row of each patch of the run, and then the column of each. */
export class Tower {
  private readonly library = native();
  private readonly handle: Handle;

  constructor(path: string, shape: TowerShape, gpu: Gpu | undefined, threads: Threads, packs: boolean) {
    const { kind, activation, width, heads, patch, merge, epsilon, ropeBase, scale, offset } = shape;
    const packed = Float32Array.of(0, 0, 0, 0, 0, 0, epsilon, ropeBase, ...scale, ...offset);
    new Int32Array(packed.buffer).set([
      kinds.indexOf(kind),
      activations.indexOf(activation),
      width,
      heads,
      patch,
      merge,
    ]);
    const handle = this.library.pl_tower_new(cString(path), gpu?.handle ?? 0n, threads.handle, packs, packed);
    this.handle = required(handle, "The vision tower cannot be loaded");
  }

  /** Makes room for a tile, in place of the last one. */
  resize(patches: number): void {
    check(this.library.pl_tower_resize(this.handle, patches));
  }

  embed({ first, count }: Run, places: Int32Array, { bytes, width }: Pixels, { rows, weights }: Taps): void {
    const taps = rows.length > 0 ? ([rows, weights] as const) : ([nothing, nothing] as const);
    check(
      this.library.pl_tower_embed(
        this.handle,
        first,
        count,
        places,
        bytes,
        width,
        rows.length / count,
        taps[0],
        taps[1],
      ),
    );
  }

  /** Computes a layer's queries, keys and values. */
  project(layer: number, { first, count }: Run, places: Int32Array): void {
    check(this.library.pl_tower_project(this.handle, layer, first, count, places));
  }

  /** The rest of the layer. `windows` has, for each patch, the first that it sees and the one after the last. */
  attend(layer: number, { first, count }: Run, windows?: Int32Array): void {
    check(this.library.pl_tower_attend(this.handle, layer, first, count, windows !== undefined, windows ?? nothing));
  }

  /** Writes a row for each token: the projector's, or those that Qwen3-VL takes after an inner `layer`. */
  merge({ first, count }: Run, out: Float32Array, width: number, layer = -1): void {
    check(this.library.pl_tower_merge(this.handle, layer, first, count, out, width));
  }

  vector(name: string, width: number): Float32Array {
    const out = new Float32Array(width);
    check(this.library.pl_tower_vector(this.handle, cString(name), out, width));
    return out;
  }

  free(): void {
    this.library.pl_tower_free(this.handle);
  }
}

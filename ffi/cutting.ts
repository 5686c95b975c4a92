// Binds the thread that decodes an image and cuts its tiles.

import { failure, native, required } from "./library.ts";
import { type Cut, packCuts } from "./picture.ts";
import type { Handle } from "./symbols.ts";
import type { Pixels } from "./tower.ts";

export class Cutting {
  private readonly handle: Handle;

  constructor(
    file: Uint8Array,
    private readonly tiles: readonly (readonly Cut[])[],
  ) {
    const counts = Int32Array.from(tiles, (cuts) => cuts.length);
    const handle = native().pl_cutting_new(file, file.length, packCuts(tiles.flat()), counts, tiles.length);
    this.handle = required(handle, "The image cannot be decoded");
  }

  /** Until then, the other methods would wait. */
  get isOver(): boolean {
    return native().pl_cutting_is_over(this.handle);
  }

  pixels(tile: number): Pixels {
    const [width, height] = this.tiles[tile]?.at(-1)?.size ?? [0, 0];
    const bytes = new Uint8Array(3 * width * height);
    if (!native().pl_cutting_copy(this.handle, tile, bytes, bytes.length)) throw failure("The image cannot be decoded");
    return { bytes, width, height };
  }

  free(): void {
    native().pl_cutting_free(this.handle);
  }
}

// The work on one image: waiting for its file, decoding it on another thread, and encoding its tiles in turn.

import { Cutting } from "../../../ffi/cutting.ts";
import type { PromptTile } from "./prompt-tiles.ts";
import type { TileEncoder } from "./tile-encoder.ts";

export class ImageWork {
  private cutting: Cutting | undefined;
  private pieces: Generator<number, Float32Array> | undefined;
  private done = 0;

  /** `asker` is the job from which the file is to come. */
  constructor(
    readonly asker: number,
    readonly digest: string,
    readonly tiles: readonly PromptTile[],
  ) {}

  get state(): "asking" | "decoding" | "encoding" | "done" {
    if (this.cutting === undefined) return "asking";
    if (this.done === this.tiles.length) return "done";
    return this.cutting.isOver ? "encoding" : "decoding";
  }

  get remaining(): readonly PromptTile[] {
    return this.tiles.slice(this.done);
  }

  receive(file: Uint8Array): void {
    this.cutting ??= new Cutting(
      file,
      this.tiles.map(({ cuts }) => cuts),
    );
  }

  /** Does one piece while it is `encoding`. Gives its arithmetic, or the rows of the tile that it has completed. */
  advance(encoder: TileEncoder, flops: () => number): number | { key: string; rows: Float32Array } {
    const tile = this.tiles[this.done];
    if (tile === undefined || this.cutting === undefined) return 0;
    this.pieces ??= encoder.encode(this.cutting.pixels(this.done), flops);
    const next = this.pieces.next();
    if (!next.done) return next.value;
    const tokens = next.value.length / encoder.rowWidth;
    if (tokens !== tile.end - tile.start) {
      throw new Error(
        `The vision tower gave ${tokens} tokens where the processor's settings give ${tile.end - tile.start}`,
      );
    }
    this.pieces = undefined;
    this.done++;
    return { key: tile.key, rows: next.value };
  }

  /** It would wait while it is `decoding`. */
  free(): void {
    this.pieces?.return(new Float32Array());
    this.cutting?.free();
  }
}

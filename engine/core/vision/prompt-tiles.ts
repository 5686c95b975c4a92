// The tiles of a sequence's images, and the positions that they give its tokens.

import type { Cut } from "../../../ffi/picture.ts";
import type { PromptImage } from "../../protocol/image.ts";

export interface PromptTile {
  /** Equal for tiles of equal pixels. */
  readonly key: string;
  readonly digest: string;
  readonly cuts: readonly Cut[];
  readonly start: number;
  readonly end: number;
  readonly columns: number;
  /** The position of its first token, and of the token after it. */
  readonly position: number;
  readonly nextPosition: number;
  /** The tower's output, from when it is ready until it has been fed. */
  rows?: Float32Array;
}

/** Under M-RoPE, a tile's tokens share one position in time, and the next token's is past its longer side. */
export class PromptTiles {
  readonly all: PromptTile[] = [];

  constructor(
    images: readonly PromptImage[],
    private readonly hasAxes: boolean,
  ) {
    for (const { digest, tiles } of images) {
      for (const { cuts, start, length, columns } of tiles) {
        const position = this.positionOf(start);
        const nextPosition = position + (hasAxes ? Math.max(columns, length / columns) : length);
        const key = `${digest} ${JSON.stringify(cuts)}`;
        this.all.push({ key, digest, cuts, start, end: start + length, columns, position, nextPosition });
      }
    }
  }

  /** The tile that holds a token, or else the first after it. */
  from(index: number): PromptTile | undefined {
    return this.all[this.all.findLastIndex(({ end }) => end <= index) + 1];
  }

  /** For a token of text. */
  positionOf(index: number): number {
    const last = this.all.findLast(({ end }) => end <= index);
    return last === undefined ? index : last.nextPosition + index - last.end;
  }

  /** For a run of a tile's tokens, as libllama takes them: under M-RoPE, planes of time, row, column and zeros. */
  positionsIn({ start: first, position, columns }: PromptTile, start: number, end: number): Int32Array {
    const offsets = Array.from({ length: end - start }, (_, index) => start - first + index);
    if (!this.hasAxes) return Int32Array.from(offsets, (offset) => position + offset);
    return Int32Array.from([
      ...offsets.map(() => position),
      ...offsets.map((offset) => position + Math.floor(offset / columns)),
      ...offsets.map((offset) => position + (offset % columns)),
      ...offsets.map(() => 0),
    ]);
  }
}

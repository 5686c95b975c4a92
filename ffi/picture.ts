// Binds the picture decoder.

/** Pillow's numbers: nearest, Lanczos, bilinear and bicubic. */
export type Filter = 0 | 1 | 2 | 3;

/** Takes a box out of a picture, and resizes it. */
export interface Cut {
  readonly box: readonly [left: number, top: number, width: number, height: number];
  readonly size: readonly [width: number, height: number];
  readonly filter: Filter;
}

/** Seven numbers for each, in the order above. */
export const packCuts = (cuts: readonly Cut[]): Int32Array =>
  Int32Array.from(cuts.flatMap(({ box, size, filter }) => [...box, ...size, filter]));

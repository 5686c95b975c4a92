// Binds the picture decoder.

import { native, takeComplaint } from "./library.ts";
import { NativeError } from "./native-error.ts";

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

/** Its message says what is wrong with the file, such as "the file is cut short". */
export class PictureError extends NativeError {}

/** What a file's header says. The sides are those after any turn that its EXIF asks for. */
export interface PictureHeader {
  readonly width: number;
  readonly height: number;
  /** The most bytes that decoding it takes. */
  readonly memory: number;
}

function succeed(succeeded: boolean): void {
  if (!succeeded) throw new PictureError(takeComplaint());
}

export function measurePicture(file: Uint8Array): PictureHeader {
  const facts = new Float64Array(3);
  succeed(native().pl_picture_measure(file, file.length, facts));
  const [width = 0, height = 0, memory = 0] = facts;
  return { width, height, memory };
}

/** Decodes a file and keeps nothing. Calls that are `alone` take turns, among all threads. */
export function checkPicture(file: Uint8Array, alone: boolean): void {
  succeed(native().pl_picture_check(file, file.length, alone));
}

/** Each tile's rows of RGB bytes, as a vision tower is given them. */
export function cutPicture(file: Uint8Array, tiles: readonly (readonly Cut[])[]): Uint8Array[] {
  const lengths = tiles.map((cuts) => cuts.at(-1)?.size.reduce((bytes, side) => bytes * side, 3) ?? 0);
  const out = new Uint8Array(lengths.reduce((sum, length) => sum + length, 0));
  const counts = Int32Array.from(tiles, (cuts) => cuts.length);
  succeed(native().pl_picture_tiles(file, file.length, packCuts(tiles.flat()), counts, tiles.length, out));
  let end = 0;
  return lengths.map((length) => {
    end += length;
    return out.subarray(end - length, end);
  });
}

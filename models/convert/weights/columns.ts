// Reads the columns of a stored matrix, for the layouts that keep a weight as [input, output].

import { scratch } from "../tensors/scratch.ts";
import { readInto, type TensorEntry } from "./safetensors.ts";

/** Some neighbouring columns of a matrix, in all of its rows. */
export interface Band {
  readonly bytes: Uint8Array;
  readonly first: number;
  readonly width: number;
}

const BAND_BYTES = 16 << 20;
/** Rows are turned this many at a time, so that both sides stay in the processor's cache. */
export const TILE = 16;

/** Holds the band that was last read, so that memory does not depend on the matrix's size. */
export class ColumnReader {
  #buffer = new Uint8Array(0);
  #held: (Band & { entry: TensorEntry }) | undefined;

  constructor(readonly bandBytes: number = BAND_BYTES) {}

  /** Calls `use` with each band that has some of `columns`, and with their places in that list. */
  eachBand(entry: TensorEntry, columns: readonly number[], use: (band: Band, places: Int32Array) => void): void {
    const step = Math.ceil(this.bandBytes / (entry.bytes / (entry.shape[1] as number)));
    const byBand = Map.groupBy(columns.keys(), (place) => step * Math.floor((columns[place] as number) / step));
    for (const [first, places] of byBand) use(this.#band(entry, first, step), Int32Array.from(places));
  }

  /** The named columns, each as a row. */
  read(entry: TensorEntry, columns: readonly number[]): Uint8Array {
    const [height = 0, width = 0] = entry.shape;
    const size = entry.bytes / height / width;
    const Elements = size === 4 ? Int32Array : Uint16Array;
    const bytes = scratch(columns.length * height * size);
    const turned = new Elements(bytes.buffer as ArrayBuffer, bytes.byteOffset, columns.length * height);
    this.eachBand(entry, columns, (band, places) => {
      const elements = new Elements(band.bytes.buffer as ArrayBuffer, 0, height * band.width);
      for (let top = 0; top < height; top += TILE) {
        const count = Math.min(TILE, height - top);
        for (const place of places) {
          let from = top * band.width + (columns[place] as number) - band.first;
          for (let to = place * height + top, end = to + count; to < end; to++, from += band.width) {
            turned[to] = elements[from] as number;
          }
        }
      }
    });
    return bytes;
  }

  #band(entry: TensorEntry, first: number, most: number): Band {
    if (this.#held?.entry === entry && this.#held.first === first) return this.#held;
    const [height = 0, whole = 0] = entry.shape;
    const size = entry.bytes / height / whole;
    const width = Math.min(most, whole - first);
    if (this.#buffer.length < height * width * size) this.#buffer = new Uint8Array(height * width * size);
    const bytes = this.#buffer.subarray(0, height * width * size);
    this.#held = undefined;
    const piece = width === whole ? bytes.length : width * size;
    for (let row = 0; row * piece < bytes.length; row++) {
      readInto(
        bytes.subarray(row * piece, (row + 1) * piece),
        entry.shard,
        entry.offset + (row * whole + first) * size,
      );
    }
    this.#held = { entry, bytes, first, width };
    return this.#held;
  }
}

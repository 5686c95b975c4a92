// The order in which a tower holds a tile's patches, and their position embeddings.

import type { Run, Taps } from "../../../ffi/tower.ts";
import type { TowerSpec } from "./tower-spec.ts";

type Tap = readonly [row: number, weight: number];
type Geometry = Pick<TowerSpec, "kind" | "merge" | "window" | "positions">;

/** The two rows of a table's side between which a patch lies, with the corners of both grids together. */
function between(place: number, length: number, side: number): Tap[] {
  const exact = length > 1 ? (place * (side - 1)) / (length - 1) : 0;
  const before = Math.floor(exact);
  return [
    [before, 1 - (exact - before)],
    [Math.min(before + 1, side - 1), exact - before],
  ];
}

/** Attention does not mind the order. So each token's patches lie together, and so do each window's tokens. */
export class PatchOrder {
  /** Each token's row and column. */
  readonly tokens: (readonly [row: number, column: number])[] = [];
  /** The patches in a token. */
  readonly group: number;
  /** For each token, the first patch of its window and the one after the last. */
  private readonly spans: (readonly [number, number])[] = [];

  /** `rows` and `columns` count tokens. */
  constructor(
    private readonly spec: Geometry,
    private readonly rows: number,
    private readonly columns: number,
  ) {
    this.group = spec.merge ** 2;
    const side = spec.window?.side ?? Math.max(rows, columns);
    for (let top = 0; top < rows; top += side) {
      for (let left = 0; left < columns; left += side) {
        const first = this.tokens.length;
        for (let row = top; row < Math.min(top + side, rows); row++) {
          for (let column = left; column < Math.min(left + side, columns); column++) this.tokens.push([row, column]);
        }
        const span = [first * this.group, this.tokens.length * this.group] as const;
        while (this.spans.length < this.tokens.length) this.spans.push(span);
      }
    }
  }

  get patches(): number {
    return this.tokens.length * this.group;
  }

  /** The row of each patch, and then the column of each. */
  places({ first, count }: Run): Int32Array {
    const { merge } = this.spec;
    const places = new Int32Array(2 * count);
    for (let index = 0; index < count; index++) {
      const [row, column] = this.tokens[Math.floor((first + index) / this.group)] ?? [0, 0];
      const within = (first + index) % this.group;
      places[index] = row * merge + Math.floor(within / merge);
      places[count + index] = column * merge + (within % merge);
    }
    return places;
  }

  windows({ first, count }: Run): Int32Array {
    const spans = Array.from(
      { length: count },
      (_, index) => this.spans[Math.floor((first + index) / this.group)] ?? [],
    );
    return Int32Array.from(spans.flat());
  }

  taps(run: Run): Taps {
    const places = this.places(run);
    const all = Array.from({ length: run.count }, (_, at) => this.tapsAt(places[at] ?? 0, places[run.count + at] ?? 0));
    const terms = (all[0] ?? []).flatMap((_, term) => all.map((taps) => taps[term] ?? ([0, 0] as const)));
    return { rows: Int32Array.from(terms, ([row]) => row), weights: Float32Array.from(terms, ([, weight]) => weight) };
  }

  private tapsAt(row: number, column: number): Tap[] {
    const { kind, merge, positions } = this.spec;
    const [height, width] = [this.rows * merge, this.columns * merge];
    if (positions === 0) return [];
    if (kind === "gemma4") {
      // A table for columns, and then one for rows.
      const last = positions / 2 - 1;
      return [
        [Math.min(column, last), 1],
        [positions / 2 + Math.min(row, last), 1],
      ];
    }
    const side = Math.floor(Math.sqrt(positions));
    if (kind !== "qwen3") return [[Math.floor((row * side) / height) * side + Math.floor((column * side) / width), 1]];
    return between(row, height, side).flatMap(([y, down]) =>
      between(column, width, side).map(([x, across]): Tap => [y * side + x, down * across]),
    );
  }
}

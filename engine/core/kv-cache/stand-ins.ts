// The negative ids that the prefix cache sees in place of an image's tokens, and of a salted prompt's first token.
// The model is never fed them.

import { boundedMemo } from "../../bounded-memo.ts";

const mostKept = 10_000;
/** Those of `lateToken` are nearer to 0. */
const firstId = 2 ** 16;

/** The magnitude of an id is a multiple of 4, plus these. Its cell is not its tile's last; it takes no position. */
const [goesOn, isExtra] = [1, 2];

const marksOf = (token = 0): number => (token <= -firstId ? -token % 4 : 0);

/** The longest prefix, up to `length`, that does not end inside a tile. Only such a prefix is shared or stored. */
export function wholeLength(tokens: ArrayLike<number>, length = tokens.length): number {
  let whole = length;
  while (whole > 0 && marksOf(tokens[whole - 1]) & goesOn) whole--;
  return whole;
}

/** The position of the token after a whole prefix. Under M-RoPE a tile takes fewer positions than cells. */
export function positionAfter(tokens: readonly number[], length: number): number {
  let position = length;
  for (let index = 0; index < length; index++) if (marksOf(tokens[index]) & isExtra) position--;
  return position;
}

/** An id is given once, for one key. One that has been forgotten is never reused, so no two keys ever match. */
export class StandIns {
  private readonly ids = boundedMemo<number>(mostKept, () => 1);
  private last = -firstId;

  /** Every prefix starts with the first token, so none matches across salts. */
  salted(salt: string, firstToken: number | undefined): number {
    return this.idOf(`salt ${firstToken} ${salt}`) - marksOf(firstToken);
  }

  /** Writes the ids of a tile that takes `positions`. */
  fill(tokens: number[], { key, start, end }: { key: string; start: number; end: number }, positions: number): void {
    const id = this.idOf(`tile ${key}`);
    tokens.fill(id - goesOn - isExtra, start, end - positions);
    tokens.fill(id - goesOn, end - positions, end - 1);
    tokens[end - 1] = id;
  }

  private idOf(key: string): number {
    return this.ids(key, () => {
      this.last -= 4;
      return this.last;
    });
  }
}

// Finds when each token is spoken, by dynamic time warping over the attention of the alignment heads.

const MEDIAN_WIDTH = 7;

/**
 * `attention` has, for each head, a row of `stride` for each token, whose first `positions` are the sound's.
 * Gives the position at which each token's row takes over. A row is what the decoder hears once it has read that token.
 */
export function alignTokens(attention: Float32Array, tokens: number, stride: number, positions: number): number[] {
  const scores = new Float32Array(tokens * positions);
  for (let first = 0; first < attention.length; first += tokens * stride) {
    const head = attention.subarray(first, first + tokens * stride);
    standardise(head, tokens, stride, positions);
    for (let token = 0; token < tokens; token++) {
      addMedians(head.subarray(token * stride, token * stride + positions), scores.subarray(token * positions));
    }
  }
  return bestPath(scores, tokens, positions);
}

/** Gives each position a mean of 0 and a deviation of 1 over the tokens. */
function standardise(head: Float32Array, tokens: number, stride: number, positions: number): void {
  for (let position = 0; position < positions; position++) {
    let [sum, squares] = [0, 0];
    for (let at = position; at < head.length; at += stride) sum += head[at] as number;
    const mean = sum / tokens;
    for (let at = position; at < head.length; at += stride) squares += ((head[at] as number) - mean) ** 2;
    const deviation = Math.sqrt(squares / tokens) || 1;
    for (let at = position; at < head.length; at += stride) head[at] = ((head[at] as number) - mean) / deviation;
  }
}

/** A running median, over a row that is mirrored at its ends. The values in view are kept in order. */
function addMedians(row: Float32Array, sums: Float32Array): void {
  const [half, last] = [MEDIAN_WIDTH >> 1, row.length - 1];
  const mirrored = (at: number): number => row[Math.max(0, last - Math.abs(last - Math.abs(at)))] as number;
  const view = Float32Array.from({ length: MEDIAN_WIDTH }, (_, at) => mirrored(at - half)).sort();
  for (let at = 0; at <= last; at++) {
    sums[at] = (sums[at] as number) + (view[half] as number);
    const [leaving, coming] = [mirrored(at - half), mirrored(at + half + 1)];
    let place = 0;
    while (place < MEDIAN_WIDTH - 1 && view[place] !== leaving) place++;
    for (; place > 0 && (view[place - 1] as number) > coming; place--) view[place] = view[place - 1] as number;
    for (; place < MEDIAN_WIDTH - 1 && (view[place + 1] as number) < coming; place++) {
      view[place] = view[place + 1] as number;
    }
    view[place] = coming;
  }
}

const [BOTH, TOKEN, POSITION] = [0, 1, 2];

/** Where the path from corner to corner with the highest total enters each row. */
function bestPath(scores: Float32Array, tokens: number, positions: number): number[] {
  const moves = new Uint8Array(scores.length);
  let above = new Float64Array(positions + 1).fill(Number.NEGATIVE_INFINITY, 1);
  for (let token = 0; token < tokens; token++) {
    const totals = new Float64Array(positions + 1).fill(Number.NEGATIVE_INFINITY);
    for (let position = 0, at = token * positions; position < positions; position++, at++) {
      const both = above[position] as number;
      const up = above[position + 1] as number;
      const left = totals[position] as number;
      moves[at] = both > up && both > left ? BOTH : up > both && up > left ? TOKEN : POSITION;
      totals[position + 1] = (scores[at] as number) + Math.max(both, up, left);
    }
    above = totals;
  }
  const entries = new Array<number>(tokens).fill(0);
  for (let [token, position] = [tokens - 1, positions - 1]; token >= 0 && position >= 0; ) {
    entries[token] = position;
    const move = moves[token * positions + position];
    if (move !== POSITION) token--;
    if (move !== TOKEN) position--;
  }
  return entries;
}

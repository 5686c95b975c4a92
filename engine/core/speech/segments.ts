// Cuts a window's tokens into segments at their times, and says how much of the window they used.

/** The tokens from `first` up to `after`. Times are in frames from the window's start. */
export interface Cut {
  readonly first: number;
  readonly after: number;
  readonly start: number;
  readonly end: number;
}

export const FRAMES_PER_POSITION = 2;

/**
 * A segment that the window's end cuts off is left for the next window, which starts where the last whole one ended.
 * With `keepsRest` there will be no next window.
 */
export function cutSegments(
  tokens: readonly number[],
  firstTime: number,
  frames: number,
  keepsRest: boolean,
): { cuts: Cut[]; used: number } {
  const isTime = (at: number): boolean => (tokens[at] ?? -1) >= firstTime;
  const timeAt = (at: number): number => ((tokens[at] as number) - firstTime) * FRAMES_PER_POSITION;
  const { length } = tokens;
  const edges = [...tokens.keys()].filter((at) => isTime(at - 1) && isTime(at));
  if (edges.length === 0) {
    const last = tokens.findLastIndex((token) => token >= firstTime);
    return { cuts: [{ first: 0, after: length, start: 0, end: last > 0 ? timeAt(last) : frames }], used: frames };
  }
  const isWhole = isTime(length - 1) && !isTime(length - 2);
  if (isWhole || keepsRest) edges.push(length);
  const cuts = edges.map((after, index): Cut => {
    const first = edges[index - 1] ?? 0;
    return { first, after, start: timeAt(first), end: isTime(after - 1) ? timeAt(after - 1) : frames };
  });
  return { cuts, used: isWhole || keepsRest ? frames : (cuts.at(-1) as Cut).end };
}

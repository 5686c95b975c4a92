// Maps a request's `reasoning_effort` to one that the template takes.

const LADDER = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/**
 * The reasoning effort nearest to the one asked for among those that a template takes, leaning upward.
 * A word that is not on the ladder is left for the template to judge.
 */
export function nearestEffort(wanted: string, takes: (effort: string) => boolean): string {
  const rung = LADDER.indexOf(wanted);
  if (rung < 0) return wanted;
  const distance = (effort: string): number => Math.abs(LADDER.indexOf(effort) - rung - 0.1);
  return LADDER.toSorted((a, b) => distance(a) - distance(b)).find(takes) ?? wanted;
}

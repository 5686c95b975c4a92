/** The generation suffix, such as `<|im_start|>assistant\n<think>\n`, is never longer than this. */
const longestSuffix = 32;
const shortestTurn = 32;

/**
 * The positions in a prompt from which a later request is likely to differ. Templates drop earlier thoughts, so the
 * next turn branches off where this one opens; an edited last message, at the turn before; and another conversation,
 * after the system turn. The last control token of a chat prompt is what opens a turn.
 */
export function turnBoundaries(prompt: readonly number[], isControl: (token: number) => boolean): number[] {
  const last = prompt.findLastIndex(isControl);
  const opener = prompt[last];
  if (opener === undefined || last < Math.max(1, prompt.length - longestSuffix)) return [prompt.length - 1];
  const openers = prompt.flatMap((token, position) => (token === opener && position >= shortestTurn ? [position] : []));
  const earlier = [openers[0], openers.at(-2)].filter((position) => position !== undefined);
  return [...earlier.filter((position) => position + shortestTurn <= last), last];
}

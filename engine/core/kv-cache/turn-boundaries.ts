// Chooses the positions in a prompt at which to checkpoint a hybrid or sliding-window model's state.

/** The generation suffix, such as `<|im_start|>assistant\n<think>\n`, is never longer than this. */
const longestSuffix = 32;
const shortestTurn = 32;

/**
 * The positions in a prompt from which a later request is likely to differ:
 * - after the system turn, for another conversation;
 * - at the start of the last message, if the client edits it;
 * - at the start of the reply, for the next turn, since templates drop earlier thoughts.
 * Turns are found by the prompt's last control token, which is the one that opens a turn.
 */
export function turnBoundaries(prompt: readonly number[], isControl: (token: number) => boolean): number[] {
  const last = prompt.findLastIndex(isControl);
  const opener = prompt[last];
  if (opener === undefined || last < Math.max(1, prompt.length - longestSuffix)) return [prompt.length - 1];
  const openers = prompt.flatMap((token, position) => (token === opener && position >= shortestTurn ? [position] : []));
  const earlier = [openers[0], openers.at(-2)].filter((position) => position !== undefined);
  return [...earlier.filter((position) => position + shortestTurn <= last), last];
}

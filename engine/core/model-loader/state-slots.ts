// Chooses how many sequences a hybrid or sliding-window model runs on a GPU, where each one's state takes memory.

/** With fewer, a few long replies would keep everybody else waiting. */
export const fewestSequences = 4;
/** Sequences are given up for a longer context only down to this many. */
const enoughSequences = 8;
/** And not for a gain of less than a tenth. */
const nearly = 0.9;

/** `contextWith` gives the longest context that fits beside so many states, or 0. The fewest must fit. */
export function sequencesThatFit(usual: number, contextWith: (sequences: number) => number): number {
  const goal = nearly * contextWith(enoughSequences);
  if (goal === 0) return fewestSequences;
  let sequences = usual;
  while (sequences > enoughSequences && contextWith(sequences) < goal) sequences = Math.ceil(sequences / 2);
  return sequences;
}

// Repeatable random numbers, so that two servers get the same work.

export type Integers = (least: number, most: number) => number;

/** A seeded source of whole numbers from `least` to `most`. */
export function seededIntegers(seed: number): Integers {
  let state = seed;
  return (least, most) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return least + Math.floor((state / 2 ** 32) * (most - least + 1));
  };
}

/** A draw from the gamma distribution of scale 1, by Marsaglia and Tsang's method. */
export function gamma(shape: number, between: Integers): number {
  const uniform = (): number => between(1, 2 ** 30) / (2 ** 30 + 1);
  if (shape < 1) return gamma(shape + 1, between) * uniform() ** (1 / shape);
  const d = shape - 1 / 3;
  for (;;) {
    const normal = Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
    const v = (1 + normal / Math.sqrt(9 * d)) ** 3;
    if (v > 0 && Math.log(uniform()) < normal ** 2 / 2 + d * (1 - v + Math.log(v))) return d * v;
  }
}

// Repeatable random numbers.
/** A seeded source of whole numbers from `least` to `most`, so that both servers get the same work. */
export function seededIntegers(seed: number): (least: number, most: number) => number {
  let state = seed;
  return (least, most) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return least + Math.floor((state / 2 ** 32) * (most - least + 1));
  };
}

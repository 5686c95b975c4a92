// Seeded mutation fuzzing. PLUMBLINE_EFFORT multiplies the number of inputs, and PLUMBLINE_SEED picks others.

export const SEED = Number(process.env.PLUMBLINE_SEED ?? 1);
export const EFFORT = Number(process.env.PLUMBLINE_EFFORT ?? 1);

const NUMBERS = ["0", "1", "-1", "0.5", "255", "65536", "4294967296", "9007199254740991", "1e999", "9".repeat(30)];

/** Gives whole numbers below a bound, the same ones for the same seed. */
function diceFor(seed) {
  let state = seed;
  return (bound) => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) % bound;
  };
}

function mutate(text, below, samples, words) {
  const pick = (list) => list[below(list.length)];
  const start = below(text.length + 1);
  const end = start + pick([0, 1, 1, 2, 4, 8, below(40)]);
  const replace = (part) => text.slice(0, start) + part + text.slice(end);
  const replaceNext = (pattern, part) => text.slice(0, start) + text.slice(start).replace(pattern, () => part);
  const [sample, word] = [pick(samples), pick(words)];
  const from = below(sample.length);
  const stretch = below(2) ? word : text.slice(start, end);
  return pick([
    () => replace(""),
    () => replace(word),
    () => replace(String.fromCharCode(below(256))),
    () => replace(sample.slice(from, from + below(60))),
    () => text.slice(0, start) + word + text.slice(start + word.length),
    () => replaceNext(/\w+/, word),
    () => replaceNext(/\d+/, pick(NUMBERS)),
    () => (below(4) === 0 ? text.slice(0, start) : text + sample),
    () => replace(stretch.repeat(1 + below(4))),
    () => replace("".padEnd(below(20) ? 200 : 30_000, stretch)),
  ])();
}

/**
 * Gives `parse` about `count` mutants of `samples`, into which `words` are put. It must return, or throw what
 * `isRefusal` accepts. Both must happen, or the mutants would be testing nothing. A `reshape` that knows the format
 * makes half of them.
 */
export function fuzz({ samples, words, count, parse, isRefusal, reshape }) {
  const outcomes = new Set();
  for (const input of mutants(samples, words, count, reshape)) {
    try {
      parse(input);
      outcomes.add("a result");
    } catch (error) {
      if (!isRefusal(error)) throw new Error(`${error} for ${JSON.stringify(input).slice(0, 2000)}`, { cause: error });
      outcomes.add("a refusal");
    }
  }
  if (outcomes.size < 2) throw new Error(`every input gave ${[...outcomes]}`);
}

function* mutants(samples, words, count, reshape) {
  const below = diceFor(SEED);
  for (let left = count * EFFORT; left > 0; left--) {
    let text = samples[below(samples.length)];
    const change = reshape && below(2) ? reshape : mutate;
    for (let changes = 1 + below(3); changes > 0; changes--) text = change(text, below, samples, words);
    yield text;
  }
}

/** Options for a test that fuzzes. An input that hangs runs into this. */
export const FUZZING = { timeout: 60_000 * Math.max(1, EFFORT) };

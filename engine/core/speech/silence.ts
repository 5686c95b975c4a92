// Finds the silences in a window, for which Whisper would invent words. Plain noise is silence, however loud it is.

/** Power is summed over this many frames, and over each of this many groups of bands, which evens out noise. */
const BLOCK = 10;
const GROUPS = 8;
/** The lowest twentieth of the bands is rumble and hum. */
const RUMBLE = 0.05;
/** A block is active if some group has this many times its power in a block that is `NEARBY`. Noise reaches about 3. */
const CONTRAST = 4;
const NEARBY = 10;
/** About the power in a band of samples that are 2 from zero. */
const FAINTEST = 1e-8;
/** In frames. Shorter pauses are left to the model, as Transformers leaves them. */
const LONG_SILENCE = 500;
const MARGIN = 50;

/** What to do with a window. Places are in frames from its start. */
export type Survey =
  /** It begins with a long silence, of which this much can be passed over. */
  | { readonly skip: number }
  | {
      /** Where its first stretch of activity ends, and how many frames of that are active. */
      readonly end: number;
      readonly activeFrames: number;
      /** Set if a long silence follows, and then more activity, which is for a later window. */
      readonly gap?: { readonly start: number; readonly end: number };
    };

/** `powers` has only the frames of the sound itself. */
export function survey(powers: Float32Array, bands: number, isLast: boolean): Survey {
  const frames = powers.length / bands;
  const starts = activeBlocks(powers, bands).map((block) => block * BLOCK);
  const [first] = starts;
  if (first === undefined) return { skip: isLast ? frames : Math.max(frames - MARGIN, frames >> 1) };
  if (first >= LONG_SILENCE) return { skip: first - MARGIN };
  const last = starts.findIndex((start, at) => (starts[at + 1] ?? Number.POSITIVE_INFINITY) - start > LONG_SILENCE);
  const [end, resumes] = [(starts[last] as number) + BLOCK, starts[last + 1]];
  const gap = resumes === undefined ? undefined : { start: end + MARGIN, end: resumes - MARGIN };
  return { end, activeFrames: (last + 1) * BLOCK, ...(gap && { gap }) };
}

function activeBlocks(powers: Float32Array, bands: number): number[] {
  const blocks = Math.floor(powers.length / bands / BLOCK);
  const lowest = Math.round(bands * RUMBLE);
  const edge = (group: number): number => lowest + Math.round(((bands - lowest) * group) / GROUPS);
  const levels = Array.from({ length: blocks }, (_, block) =>
    Float64Array.from({ length: GROUPS }, (_, group) => meanOf(powers, bands, block, edge(group), edge(group + 1))),
  );
  // Noise that follows digital silence is no contrast, so a block in or beside that is not compared with.
  const comparable = levels.map((level, block) => (hasEmptyFrame(powers, bands, block) ? undefined : level));
  return [...levels.keys()].filter((block) => {
    const level = levels[block] as Float64Array;
    const others = comparable
      .slice(Math.max(0, block - NEARBY), block + NEARBY + 1)
      .filter((other) => other !== undefined);
    // With nothing to compare with, these are bursts between digital silences.
    return others.length > 0
      ? others.some((other) => standsOut(level, other))
      : level.some((power) => power > FAINTEST);
  });
}

/** Noise that swells grows in all groups alike. Speech grows in some far more than in others. */
function standsOut(level: Float64Array, other: Float64Array): boolean {
  let [least, second, most] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY, 0];
  for (let group = 0; group < GROUPS; group++) {
    const power = level[group] as number;
    const growth = power / (other[group] as number);
    second = Math.min(second, Math.max(least, growth));
    least = Math.min(least, growth);
    if (power > FAINTEST) most = Math.max(most, growth);
  }
  return most > CONTRAST * Math.max(1, second);
}

function meanOf(powers: Float32Array, bands: number, block: number, from: number, to: number): number {
  let sum = 0;
  for (let frame = block * BLOCK; frame < (block + 1) * BLOCK; frame++) {
    for (let band = from; band < to; band++) sum += powers[frame * bands + band] as number;
  }
  return sum / BLOCK / (to - from);
}

function hasEmptyFrame(powers: Float32Array, bands: number, block: number): boolean {
  for (let frame = block * BLOCK - 2; frame < (block + 1) * BLOCK + 2; frame++) {
    if (powers[frame * bands + bands - 1] === 0) return true;
  }
  return false;
}

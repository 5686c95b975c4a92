// Finds the silences in a window, for which Whisper would invent words. Steady noise is silence, however loud it is.

/** Power is summed over this many frames, and over each of this many groups of bands, which evens out noise. */
const BLOCK = 10;
const GROUPS = 8;
/** The lowest twentieth of the bands is rumble and hum. */
const RUMBLE = 0.05;
/** A block is active if some group has this many times its least power within `NEARBY` blocks. Noise reaches about 3. */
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
  const levels = Array.from({ length: GROUPS }, (_, group) => {
    const [from, to] = [edge(group), edge(group + 1)];
    return Float64Array.from({ length: blocks }, (_, block) => meanOf(powers, bands, block, from, to));
  });
  // Noise that follows digital silence is no contrast, so a block that has any, or is beside some, sets no floor.
  const isMuted = Array.from({ length: blocks }, (_, block) => hasEmptyFrame(powers, bands, block));
  const isActive = (level: Float64Array, block: number): boolean => {
    let floor = Number.POSITIVE_INFINITY;
    for (let near = Math.max(0, block - NEARBY); near < Math.min(blocks, block + NEARBY + 1); near++) {
      if (!isMuted[near]) floor = Math.min(floor, level[near] as number);
    }
    // With no floor at all, these are bursts between digital silences.
    return (level[block] as number) > Math.max(FAINTEST, floor < Number.POSITIVE_INFINITY ? CONTRAST * floor : 0);
  };
  return [...isMuted.keys()].filter((block) => levels.some((level) => isActive(level, block)));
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

// Qwen's images: one tile, stretched to the nearest grid whose area is between two bounds.

import type { Filter } from "../../../../ffi/picture.ts";
import { COMMON_RULES, gridTile, type Processor, resize, type Size, wholeNumber } from "../processor.ts";

/** Qwen3-VL's own upper bound. */
const MOST_PIXELS = 2 ** 24;
/** Transformers refuses an image that is longer than this for its breadth. */
const MOST_RATIO = 200;

const defaults = {
  min_pixels: 56 * 56,
  max_pixels: 28 * 28 * 1280,
  patch_size: 14,
  merge_size: 2,
  temporal_patch_size: 2,
  resample: 3 as Filter,
  do_resize: true,
};

/** As Python rounds: a half goes to the even neighbour. */
const round = (value: number): number => (value % 2 === 0.5 ? Math.floor(value) : Math.round(value));

function fitted([width, height]: Size, side: number, least: number, most: number): Size {
  const each = (squares: (length: number) => number): Size => [squares(width) * side, squares(height) * side];
  const nearest = each((length) => round(length / side));
  const area = nearest[0] * nearest[1];
  if (area > most) {
    const shrink = Math.sqrt((height * width) / most);
    return each((length) => Math.max(1, Math.floor(length / shrink / side)));
  }
  if (area >= least) return nearest;
  const grow = Math.sqrt(least / (height * width));
  return each((length) => Math.ceil((length * grow) / side));
}

export const qwen: Processor<typeof defaults> = {
  syntax: { before: "<|vision_start|>", placeholder: "<|image_pad|>", after: "<|vision_end|>" },
  token: "<|image_pad|>",
  defaults,
  rules: { ...COMMON_RULES, min_pixels: wholeNumber(1, MOST_PIXELS), max_pixels: wholeNumber(1, MOST_PIXELS) },
  spellings: {
    "size.shortest_edge": (min_pixels) => ({ min_pixels }),
    "size.min_pixels": (min_pixels) => ({ min_pixels }),
    "size.longest_edge": (max_pixels) => ({ max_pixels }),
    "size.max_pixels": (max_pixels) => ({ max_pixels }),
  },
  layOut(
    size,
    { min_pixels, max_pixels, patch_size, merge_size, resample, do_resize },
    mostTokens = Number.POSITIVE_INFINITY,
  ) {
    const side = patch_size * merge_size;
    const [least, allowed] = do_resize ? [Math.max(1, min_pixels), max_pixels] : [1, MOST_PIXELS];
    const most = Math.min(allowed, mostTokens * side ** 2);
    let [width, height] = fitted(size, side, least, most);
    if (Math.max(...size) / Math.min(...size) > MOST_RATIO) {
      // Its short side has been stretched to a whole token, so the long one gives way.
      const longest = Math.max(1, Math.floor(most / Math.min(width, height) / side)) * side;
      [width, height] = [Math.min(width, longest), Math.min(height, longest)];
    }
    return [gridTile(resize(size, [width, height], resample), side)];
  },
};

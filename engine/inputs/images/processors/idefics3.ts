// Idefics3's and SmolVLM's images: a grid of square tiles, and then the whole image as one more.

import type { Cut, Filter } from "../../../../ffi/picture.ts";
import { COMMON_RULES, FLAG, type Layout, type Processor, resize, type Size, wholeNumber } from "../processor.ts";

/** Transformers' bound. */
const LONGEST = 4096;
const AROUND = "<fake_token_around_image>";

const defaults = {
  "size.longest_edge": 4 * 364,
  /** With both of these, the aspect ratio is not kept. */
  "size.width": 0,
  "size.height": 0,
  "max_image_size.longest_edge": 364,
  image_seq_len: 169,
  do_image_splitting: true,
  resample: 1 as Filter,
  do_resize: true,
};

/** Gives the long side a length, and the short side what `adjust` makes of its share. */
function withLongest([width, height]: Size, longest: number, adjust = (length: number) => length): Size {
  const short = (length: number): number => Math.max(1, adjust(Math.trunc(length)));
  const ratio = width / height;
  return width >= height ? [longest, short(longest / ratio)] : [short(longest * ratio), longest];
}

function firstSize(size: Size, settings: typeof defaults): Size {
  const exact: Size = [settings["size.width"], settings["size.height"]];
  const even = (length: number): number => length + (length % 2);
  const resized = exact.every(Boolean) ? exact : withLongest(size, settings["size.longest_edge"], even);
  const wanted = settings.do_resize ? resized : size;
  return Math.max(...wanted) > LONGEST ? withLongest(wanted, LONGEST) : wanted;
}

export const idefics3: Processor<typeof defaults> = {
  syntax: { placeholder: "<image>" },
  token: "<image>",
  defaults,
  rules: {
    ...COMMON_RULES,
    do_image_splitting: FLAG,
    "size.longest_edge": wholeNumber(1, LONGEST),
    // Squashing a tall image to fewer rows would hold most of it at the new width.
    "size.width": wholeNumber(64, LONGEST),
    "size.height": wholeNumber(64, LONGEST),
  },
  spellings: {
    "size.longest_edge": (edge) => ({ "size.longest_edge": edge, "size.width": null, "size.height": null }),
  },
  layOut(size, settings) {
    const { "max_image_size.longest_edge": side, image_seq_len: length, resample } = settings;
    const tile = (...cuts: Cut[]): Layout[number] => ({ cuts, length, columns: Math.sqrt(length) });
    const whole = (...cuts: Cut[]): Layout => [`${AROUND}<global-img>`, tile(...cuts), AROUND];
    const first = resize(size, firstSize(size, settings), resample);
    const roundUp = (pixels: number): number => Math.ceil(pixels / side) * side;
    const grid = withLongest(first.size, roundUp(Math.max(...first.size)), roundUp);
    const [columns, rows] = [Math.ceil(grid[0] / side), Math.ceil(grid[1] / side)];
    if (!settings.do_image_splitting || rows * columns === 1) {
      return whole(first, resize(first.size, [side, side], resample));
    }

    const second = resize(first.size, [columns * side, rows * side], resample);
    const layout: Layout[number][] = [];
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const crop: Cut = { box: [column * side, row * side, side, side], size: [side, side], filter: resample };
        layout.push(`${AROUND}<row_${row + 1}_col_${column + 1}>`, tile(first, second, crop));
      }
      layout.push("\n");
    }
    return [...layout, "\n", ...whole(first, second, resize(second.size, [side, side], resample))];
  },
};

// Pixtral's and Mistral 3's images: one tile, shrunk to fit a box, with a token between its rows.

import type { Filter } from "../../../../ffi/picture.ts";
import { COMMON_RULES, gridTile, type Processor, resize, wholeNumber } from "../processor.ts";

/** Twice Mistral 3's own bound. */
const LONGEST = 3080;

const defaults = {
  "size.width": 1024,
  "size.height": 1024,
  patch_size: 16,
  spatial_merge_size: 1,
  resample: 3 as Filter,
  do_resize: true,
};

export const pixtral: Processor<typeof defaults> = {
  syntax: { placeholder: "[IMG]" },
  token: "[IMG]",
  rowBreak: "[IMG_BREAK]",
  defaults,
  rules: {
    ...COMMON_RULES,
    "size.longest_edge": wholeNumber(1, LONGEST),
    "size.width": wholeNumber(1, LONGEST),
    "size.height": wholeNumber(1, LONGEST),
  },
  spellings: {
    "size.longest_edge": (edge) => ({ "size.width": edge, "size.height": edge }),
    "patch_size.height": (patch_size) => ({ patch_size }),
    "patch_size.width": (patch_size) => ({ patch_size }),
  },
  layOut([width, height], settings) {
    const side = settings.patch_size * settings.spatial_merge_size;
    const box = settings.do_resize ? settings : { "size.width": LONGEST, "size.height": LONGEST };
    const shrink = Math.max(1, height / box["size.height"], width / box["size.width"]);
    const fit = (length: number): number => Math.max(1, Math.ceil(Math.floor(length / shrink) / side)) * side;
    const tile = gridTile(resize([width, height], [fit(width), fit(height)], settings.resample), side);
    return [{ ...tile, length: tile.length + tile.length / tile.columns - 1 }, "[IMG_END]"];
  },
};

// Gemma 4's images: one tile, as large as a budget of tokens allows.

import type { Filter } from "../../../../ffi/picture.ts";
import { COMMON_RULES, gridTile, type Processor, resize, type Size } from "../processor.ts";

const BUDGETS = [70, 140, 280, 560, 1120];

const defaults = {
  max_soft_tokens: 280,
  patch_size: 16,
  pooling_kernel_size: 3,
  resample: 3 as Filter,
  do_resize: true,
};

function fitted([width, height]: Size, side: number, budget: number): Size {
  const scale = Math.sqrt((budget * side ** 2) / (height * width));
  const [columns, rows] = [Math.floor((scale * width) / side), Math.floor((scale * height) / side)];
  if (rows === 0) return [Math.min(Math.floor(width / height), budget) * side, side];
  if (columns === 0) return [side, Math.min(Math.floor(height / width), budget) * side];
  return [columns * side, rows * side];
}

export const gemma4: Processor<typeof defaults> = {
  syntax: { placeholder: "<|image|>" },
  token: "<|image|>",
  defaults,
  rules: {
    ...COMMON_RULES,
    max_soft_tokens: {
      wants: `one of ${BUDGETS.join(", ")}`,
      takes: (value) => BUDGETS.some((each) => each === value),
    },
  },
  layOut(size, { max_soft_tokens: budget, patch_size, pooling_kernel_size, resample, do_resize }) {
    const side = patch_size * pooling_kernel_size;
    const suitsTower = size.every((length) => length % side === 0) && size[0] * size[1] <= budget * side ** 2;
    const final = !do_resize && suitsTower ? size : fitted(size, side, budget);
    return ["<|image>", gridTile(resize(size, final, resample), side), "<image|>"];
  },
};

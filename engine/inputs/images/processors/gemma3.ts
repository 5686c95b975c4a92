// Gemma 3's images: one square tile, and with pan and scan, a tile for each crop along a long image.

import type { Cut, Filter } from "../../../../ffi/picture.ts";
import { COMMON_RULES, FLAG, type Layout, type Processor, type Size, wholeNumber } from "../processor.ts";

const defaults = {
  "size.width": 224,
  "size.height": 224,
  image_seq_length: 256,
  do_pan_and_scan: false,
  pan_and_scan_min_crop_size: 256,
  pan_and_scan_max_num_crops: 4,
  pan_and_scan_min_ratio_to_activate: 1.2,
  resample: 2 as Filter,
  do_resize: true,
};

function cropsOf([width, height]: Size, settings: typeof defaults): Cut["box"][] {
  const { pan_and_scan_min_crop_size: least, pan_and_scan_max_num_crops: most } = settings;
  const [long, short] = [Math.max(width, height), Math.min(width, height)];
  if (!settings.do_pan_and_scan || long / short < settings.pan_and_scan_min_ratio_to_activate) return [];
  const count = Math.min(most, Math.max(2, Math.min(Math.floor(long / least), Math.floor(long / short + 0.5))));
  const step = Math.ceil(long / count);
  if (Math.min(step, short) < least) return [];
  return Array.from({ length: Math.ceil(long / step) }, (_, index) => {
    const length = Math.min(step, long - index * step);
    return width >= height ? [index * step, 0, length, height] : [0, index * step, width, length];
  });
}

export const gemma3: Processor<typeof defaults> = {
  syntax: { placeholder: "<start_of_image>" },
  token: "<image_soft_token>",
  defaults,
  rules: {
    resample: COMMON_RULES.resample,
    do_pan_and_scan: FLAG,
    pan_and_scan_min_crop_size: wholeNumber(1, 65_535),
    pan_and_scan_max_num_crops: wholeNumber(1, 32),
    pan_and_scan_min_ratio_to_activate: { wants: "a number", takes: (value) => typeof value === "number" },
  },
  layOut(size, settings) {
    const { image_seq_length: length, resample: filter } = settings;
    const framed = (box: Cut["box"]): Layout => {
      const cut: Cut = { box, size: [settings["size.width"], settings["size.height"]], filter };
      return ["\n\n<start_of_image>", { cuts: [cut], length, columns: Math.sqrt(length) }, "<end_of_image>\n\n"];
    };
    const whole = framed([0, 0, ...size]);
    const crops = cropsOf(size, settings).flatMap((box) => [" ", ...framed(box)]);
    if (crops.length === 0) return whole;
    return ["Here is the original image ", ...whole, " and here are some crops to help you see better", ...crops];
  },
};

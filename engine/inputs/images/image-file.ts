// Checks an image's file: first its header against the limits, and later all of it, by decoding it.

import { checkPicture, measurePicture, PictureError, type PictureHeader } from "../../../ffi/picture.ts";
import { describeUnreadable, readableFormat } from "./file-kinds.ts";

const MIB = 2 ** 20;
/** 8,192 by 8,192. It takes a phone's photo of 64 megapixels. */
const MOST_PIXELS = 2 ** 26;
/** JPEG's own bound. */
const LONGEST_SIDE = 65_535;
/** For one decoding. A plain JPEG takes 3 bytes a pixel, a progressive one 6 to 9, and a PNG with 16-bit alpha 8. */
const MOST_MEMORY = 384 * MIB;
/** Decodings that take more than this run one at a time. */
const SMALL_MEMORY = 32 * MIB;

/** Its message goes to the client, or in a tool result to the model. */
export class BadImage extends Error {}

function decoding<T>(file: Uint8Array, work: () => T): T {
  const format = readableFormat(file);
  if (!format) throw new BadImage(`The image is ${describeUnreadable(file)}. Send a PNG, JPEG, WebP or GIF file.`);
  try {
    return work();
  } catch (error) {
    if (!(error instanceof PictureError)) throw error;
    throw new BadImage(`The ${format} image cannot be read: ${error.message.replace(/\.$/, "")}. Send a whole file.`);
  }
}

export function readHeader(file: Uint8Array): PictureHeader {
  const header = decoding(file, () => measurePicture(file));
  const { width, height, memory } = header;
  const tooLarge = (why: string): Error =>
    new BadImage(`The image is ${width}x${height} pixels, ${why}. Send a smaller one.`);
  if (width * height > MOST_PIXELS) throw tooLarge(`and the most is ${MOST_PIXELS} in all`);
  if (Math.max(width, height) > LONGEST_SIDE) throw tooLarge(`and the most is ${LONGEST_SIDE} on a side`);
  if (memory > MOST_MEMORY) {
    throw tooLarge(`and would take ${Math.ceil(memory / MIB)} MiB to decode, where the most is ${MOST_MEMORY / MIB}`);
  }
  return header;
}

export function checkWhole(file: Uint8Array, { memory }: PictureHeader): void {
  decoding(file, () => checkPicture(file, memory > SMALL_MEMORY));
}

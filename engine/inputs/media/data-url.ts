// Decodes an image that is written in a request: a `data:` URL, or base64 alone.

import { Buffer } from "node:buffer";
import { Unavailable } from "./rules.ts";

/** How the base64 of a PNG, JPEG, GIF or WebP file starts. */
const IMAGE_BASE64 = /^\s{0,64}(iVBOR|(\/|_|%2[fF])9j|R0lGOD|UklGR)/;
/** A client that puts this before what is already a URL sends it twice. */
const HEADS = /^(\s{0,64}data:[^,]{0,256},){1,2}/i;
/** At most a few milliseconds of work. */
const SLICE_CHARACTERS = 64 * 1024;

export const isInline = (source: string): boolean => /^\s{0,64}data:/i.test(source) || IMAGE_BASE64.test(source);

const unescaped = (text: string): string =>
  text.replace(/%[\da-f]{2}/gi, (code) => String.fromCharCode(Number.parseInt(code.slice(1), 16)));

/** The text from `start` on without its percent escapes, in slices. */
function* slicesOf(text: string, start: number): Generator<string> {
  for (let at = start; at < text.length; ) {
    let end = at + SLICE_CHARACTERS;
    const cutEscape = text.slice(end - 2, end).indexOf("%");
    if (cutEscape >= 0) end -= 2 - cutEscape;
    yield unescaped(text.slice(at, end));
    at = end;
  }
}

/** Takes either alphabet, with any white space and with or without padding. */
function* fromBase64(slices: Iterable<string>): Generator<Buffer> {
  let rest = "";
  for (const slice of slices) {
    const digits = rest + slice.replace(/\s+/g, "");
    const [stray] = /[^\w+/=-]/.exec(digits) ?? /=(?=[^=])/.exec(digits) ?? [];
    if (stray) {
      throw new Unavailable(`The image's base64 has a stray ${JSON.stringify(stray.toWellFormed())}. Encode it again.`);
    }
    const padding = digits.indexOf("=");
    const length = padding < 0 ? digits.length : padding;
    const whole = length - (length % 4);
    rest = digits.slice(whole, length + 1);
    yield Buffer.from(digits.slice(0, whole), "base64");
  }
  yield Buffer.from(rest, "base64");
}

/** The media type is not read: clients often get it wrong, and a file's first bytes say it. */
export function inlineChunks(source: string): Iterable<Uint8Array> {
  const [head = ""] = HEADS.exec(source) ?? [];
  const looksEncoded = IMAGE_BASE64.test(source.slice(head.length, head.length + 128));
  if (head === "" && !looksEncoded)
    throw new Unavailable("The data: URL has no comma. Write data:image/png;base64,DATA.");
  const slices = slicesOf(source, head.length);
  const isBase64 = looksEncoded || /base64\s*,$/i.test(head);
  return isBase64 ? fromBase64(slices) : slices.map((slice) => Buffer.from(slice, "latin1"));
}

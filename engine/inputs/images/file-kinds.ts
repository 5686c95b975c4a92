// Says what a file is by its first bytes, since clients often give the wrong media type.

import { Buffer } from "node:buffer";

const READABLE = {
  PNG: /^\x89PNG/,
  JPEG: /^\xff\xd8\xff/,
  WebP: /^RIFF....WEBP/s,
  GIF: /^GIF8[79]a/,
};

const OTHERS = {
  "an AVIF file": /^....ftyp.{0,24}avi[fs]/s,
  "a HEIC file": /^....ftyp(he[ivm][cxms]|m[is]f1)/s,
  "a video": /^(....ftyp|.E\xdf\xa3|RIFF....AVI)/s,
  "a BMP file": /^BM....\0\0\0\0/s,
  "a TIFF file": /^(II[*+]\0|MM\0[*+])/,
  "a JPEG XL file": /^(\xff\n|\0\0\0\fJXL )/,
  "an icon file": /^\0\0.\0.\0/s,
  "a PDF file": /^\s*%PDF-/,
  "an HTML page (perhaps an error or a login page)": /^(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body)/i,
  "an SVG file": /^(\xef\xbb\xbf)?\s*(<[?!].*)?<svg/is,
  "text, encoded as base64 once too often": /^(data:|iVBOR|\/9j\/|R0lGOD|UklGR)/,
  "XML or HTML (perhaps an error message)": /^(\xef\xbb\xbf)?\s*<[?!a-z]/i,
  "JSON (perhaps an error message)": /^\s*[{[]\s*["{]/,
};

function match(kinds: Readonly<Record<string, RegExp>>, file: Uint8Array): string | undefined {
  const start = Buffer.from(file.subarray(0, 1024)).toString("latin1");
  return Object.entries(kinds).find(([, pattern]) => pattern.test(start))?.[0];
}

/** The name of its format, if that is one that can be decoded. */
export const readableFormat = (file: Uint8Array): string | undefined => match(READABLE, file);

export function describeUnreadable(file: Uint8Array): string {
  if (file.length === 0) return "empty";
  const start = Buffer.from(file.subarray(0, 8)).toString("hex");
  return match(OTHERS, file) ?? `in no known format (its first bytes are ${start})`;
}

// Functions of the native library, to be folded into symbols.ts.

import { fn } from "./signature.ts";

export const pictureSymbols = {
  pl_init: fn(["bool"], "void"),
  pl_picture_measure: fn(["buffer", "i32", "buffer"], "bool"),
  pl_picture_check: fn(["buffer", "i32", "bool"], "bool"),
  pl_picture_tiles: fn(["buffer", "i32", "buffer", "buffer", "i32", "buffer"], "bool"),
} as const;

// Functions of the native library, to be folded into symbols.ts.

import { fn } from "./signature.ts";

export const soundSymbols = {
  pl_init: fn(["bool"], "void"),
} as const;
